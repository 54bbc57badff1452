module "dev" {
  source     = "../.."
  agent      = "claude"
  repository = "~/src/app"
  presets    = ["pypi", "ubuntu"]
}
