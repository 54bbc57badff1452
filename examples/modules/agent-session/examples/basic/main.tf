variable "image" {
  description = "An image in msb's store."
  type        = string
}

variable "enabled" {
  description = "Whether the session fix-login runs."
  type        = bool
  default     = true
}

module "sessions" {
  source = "../.."

  image = var.image
  allow = ["*.github.com"]
  deny  = ["gist.github.com"]
  secrets = {
    ANTHROPIC_API_KEY = { hosts = ["api.anthropic.com"], from_env = "ANTHROPIC_API_KEY" }
  }
  sessions = {
    fix-login = { provider = "anthropic", model = "claude-sonnet-4-5", enabled = var.enabled }
    review    = { provider = "anthropic", model = "claude-sonnet-4-5", enabled = false }
  }
}

output "shells" {
  value = module.sessions.shells
}
