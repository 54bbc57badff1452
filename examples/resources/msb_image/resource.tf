resource "msb_image" "agent" {
  name     = "agent"
  aliases  = ["agent:latest"]
  context  = path.module
  packages = ["git", "jq", "make"]
  tools    = { node = { version = "22.12.0" }, docker = {} }
  opencode = { version = "1.18.33" }
  steps = [
    { copy = "runtime", to = "/app/runtime", exclude = ["**/*.log"] },
    { run = "make -C /app/runtime" },
  ]
}

# The same keys in a YAML file, whose directory is the context.
resource "msb_image" "from_file" {
  name      = "reviewer"
  spec_file = "${path.module}/reviewer.yaml"
}
