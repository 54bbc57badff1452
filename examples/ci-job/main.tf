terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }

  # The state is all that one job leaves to the next. Any remote backend will do.
  backend "pg" {}
}

provider "msb" {
  host  = "ssh://agents@big.example.com"
  owner = "acme/app" # the default follows from the runner's directory
}

resource "msb_image" "agent" {
  name  = "agent"
  tools = { claude = { version = "2.1.358" } }
}

resource "msb_secret" "key" {
  service  = "anthropic"
  from_env = "ANTHROPIC_API_KEY"
}

resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = msb_image.agent.reference
  secrets = [msb_secret.key.binding]
  clones  = [{ host = ".", guest = "/workspace" }]
}
