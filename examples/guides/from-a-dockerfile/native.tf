resource "msb_image" "native" {
  name     = "native"
  aliases  = ["native:latest"]
  packages = ["git"]
  env      = { MODE = "production" }
  steps    = [{ copy = "runtime", to = "/app/runtime" }]
}
