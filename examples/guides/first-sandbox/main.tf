terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

resource "msb_image" "agent" {
  name     = "agent"
  packages = ["git"]
}

resource "msb_egress_policy" "agent" {
  allow = ["github.com"]
}

resource "msb_secret" "anthropic" {
  name     = "ANTHROPIC_API_KEY"
  hosts    = ["api.anthropic.com"]
  from_env = "ANTHROPIC_API_KEY"
}

resource "msb_sandbox" "dev" {
  name    = "dev"
  image   = msb_image.agent.reference
  egress  = msb_egress_policy.agent.policy
  secrets = [msb_secret.anthropic.binding]
  clones  = [{ host = "~/src/app", guest = "/workspace" }]
}

output "shell" {
  value = msb_sandbox.dev.shell
}
