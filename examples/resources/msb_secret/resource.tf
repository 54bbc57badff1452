variable "github_token" {
  type      = string
  ephemeral = true # keeps it out of saved plans
}

resource "msb_secret" "github" {
  name     = "GITHUB_TOKEN"
  hosts    = ["github.com", "api.github.com"]
  value_wo = var.github_token
}

resource "msb_secret" "anthropic" {
  name     = "ANTHROPIC_API_KEY"
  hosts    = ["api.anthropic.com"]
  from_env = "ANTHROPIC_API_KEY"
}
