terraform {
  required_providers { msb = { source = "registry.terraform.io/msb-terraform/msb" } }
}

resource "msb_image" "agent" {
  name     = "agent"
  packages = ["git"]
  opencode = { version = "1.18.33" }
}

resource "msb_secret" "key" {
  for_each = { ANTHROPIC_API_KEY = "model.test", GIT_TOKEN = "git.test" }
  name     = each.key
  hosts    = [each.value]
  from_env = each.key
}

# Only hosts on a private network, with a CA of their own, need this.
resource "msb_egress_policy" "private" {
  internal_hosts    = ["model.test", "git.test"]
  dns_servers       = ["127.0.0.53"]
  upstream_ca_certs = [file("ca.pem")]
}

resource "msb_sandbox" "dev" {
  name    = "task"
  image   = msb_image.agent.reference
  egress  = msb_egress_policy.private.policy
  secrets = [for key in msb_secret.key : key.binding]
  env     = { ANTHROPIC_BASE_URL = "https://model.test/v1" }
  git     = { name = "Coding Agent", email = "agent@example.test" }
}

output "shell" { value = msb_sandbox.dev.shell }
