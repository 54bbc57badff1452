terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

variable "image" {
  description = "An image in msb's store."
  type        = string
}

variable "enabled" {
  type    = bool
  default = true
}

variable "token" {
  type      = string
  ephemeral = true
  default   = "not-a-real-token"
}

resource "msb_egress_policy" "demo" {
  allow = ["*.example.com:443"]
  deny  = ["private.example.com"]
}

resource "msb_secret" "demo" {
  name     = "DEMO_TOKEN"
  hosts    = ["api.example.com"]
  value_wo = var.token
}

resource "msb_sandbox" "demo" {
  name    = "demo"
  enabled = var.enabled
  image   = var.image
  egress  = msb_egress_policy.demo.policy
  secrets = [msb_secret.demo.binding]
  mounts  = [{ host = "${path.module}/workspace", guest = "/workspace" }]
  git     = { name = "Demo", email = "demo@example.test" }
}

output "active" {
  value = msb_sandbox.demo.active
}

output "shell" {
  value = msb_sandbox.demo.shell
}

output "may_reach" {
  value = {
    for host in ["api.example.com", "private.example.com", "example.org"] :
    host => provider::msb::egress_allows(msb_sandbox.demo.effective_policy, host, 443)
  }
}
