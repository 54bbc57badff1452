terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

resource "msb_image" "agent" {
  name      = "agent"
  spec_file = "${path.module}/sandbox.yaml"
  pull_from = "ghcr.io/acme/agent"
}
