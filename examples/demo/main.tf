terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

variable "base" {
  type    = string
  default = "ubuntu:24.04"
}

variable "cache_dir" {
  type    = string
  default = null
}

provider "msb" {
  cache_dir = var.cache_dir
}

resource "msb_image" "agent" {
  name     = "agent"
  aliases  = ["agent:latest"]
  base     = var.base
  context  = path.module
  packages = ["curl", "git", "jq"]
  opencode = { version = "1.18.33" }
  steps    = [{ copy = "runtime", to = "/app/runtime" }]
}

output "reference" {
  value = msb_image.agent.reference
}

output "build_log" {
  value = msb_image.agent.build_log
}
