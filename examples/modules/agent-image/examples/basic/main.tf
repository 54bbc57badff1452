module "image" {
  source = "../.."

  name           = "agent"
  context        = path.module
  extra_packages = ["sqlite3"]
  copy           = { runtime = "/app/runtime" }
}

output "reference" {
  value = module.image.reference
}
