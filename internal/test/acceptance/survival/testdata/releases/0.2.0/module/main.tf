provider "msb" {
  owner = "fixture"
}

resource "msb_image" "agent" {
  name      = "agent"
  spec_file = "spec.yaml"
  aliases   = ["agent:latest"]
  push      = { repository = "127.0.0.1:38341/agent" }
}

resource "msb_egress_policy" "agent" {
  allow = ["api.test:443", "*.wild.test"]
  deny  = ["bad.wild.test"]
  path  = "net.yaml"
}

resource "msb_secret" "stored" {
  name     = "STORED"
  hosts    = ["api.test"]
  value_wo = "not a real token"
}

resource "msb_secret" "file" {
  name      = "FILE"
  hosts     = ["api.test"]
  from_file = "token.txt"
}

resource "msb_volume" "data" {
  name = "data"
}

resource "msb_sandbox" "on_the_image" {
  name    = "on-the-image"
  image   = msb_image.agent.reference
  enabled = false
}

resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = "agent:latest"
  enabled  = false
  egress   = msb_egress_policy.agent.policy
  secrets  = [msb_secret.stored.binding, msb_secret.file.binding]
  env      = { A = "a" }
  ports    = [{ guest = 7000, host = 17000 }]
  on_start = [{ run = "true" }]
  session  = { session_id = "s", provider = "p", model = "m" }
}

output "reference" {
  value = msb_image.agent.reference
}

output "shell" {
  value = msb_sandbox.dev.shell
}
