terraform {
  required_version = ">= 1.11"
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}

# The block may be empty, or left out.
provider "msb" {}
