data "msb_source_hash" "runtime" {
  root    = path.module
  include = ["runtime"]
  exclude = ["**/__pycache__"]
}

# Any resource of another backend that must be replaced when the files change.
resource "terraform_data" "deployment" {
  triggers_replace = data.msb_source_hash.runtime.hash
}
