terraform {
  required_providers {
    msb = { source = "registry.terraform.io/msb-terraform/msb" }
  }
}
