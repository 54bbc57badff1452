terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

variable "enabled" {
  type    = bool
  default = true
}

resource "msb_image" "agent" {
  name     = "agent"
  packages = ["git"]
}

resource "msb_egress_policy" "agent" {
  allow = ["*.github.com"]
}

resource "msb_sandbox" "dev" {
  name     = "dev"
  enabled  = var.enabled
  when_off = "host"
  image    = msb_image.agent.reference
  egress   = msb_egress_policy.agent.policy
  # At the same path in the guest, so that the paths which OpenCode knows work there.
  # Through a writable .git the guest can run programs on the host, so it must be named.
  mounts = [{ host = "~/src/app", expose = [".git"] }]
}

output "opencode_config" {
  value = jsonencode({ shell = msb_sandbox.dev.shell })
}
