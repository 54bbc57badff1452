terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

resource "msb_image" "agent" {
  name      = "agent"
  tools     = { claude = { version = "2.1.358" }, python = { version = "3.13.5" } }
  lock_file = "agent.lock.json"
}

resource "msb_secret" "anthropic" {
  service  = "anthropic" # gives the name and the hosts
  from_env = "ANTHROPIC_API_KEY"
}

resource "msb_secret" "github" {
  service      = "github" # git clone and push then work in the guest
  from_command = ["gh", "auth", "token"]
}

resource "msb_egress_policy" "agent" {
  presets = ["pypi", "ubuntu"]
}

resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = msb_image.agent.reference
  egress  = msb_egress_policy.agent.policy
  secrets = [msb_secret.anthropic.binding, msb_secret.github.binding]
  clones  = [{ host = "~/src/app", guest = "/workspace" }]
}
