terraform {
  required_version = ">= 1.11"
  required_providers {
    msb = {
      source  = "registry.terraform.io/msb-terraform/msb"
      version = ">= 0.3.0"
    }
  }
}
