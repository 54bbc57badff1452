locals {
  agent = {
    claude = { version = "2.1.358", service = "anthropic", variable = "ANTHROPIC_API_KEY" }
    codex  = { version = "0.177.3", service = "openai", variable = "OPENAI_API_KEY" }
    gemini = { version = "0.72.0", service = "gemini", variable = "GEMINI_API_KEY" }
  }[var.agent]
}

resource "msb_image" "this" {
  name      = lower(var.name)
  base      = var.base
  packages  = var.packages
  lock_file = var.lock_file
  tools     = merge({ (var.agent) = { version = local.agent.version } }, var.tools)
}

resource "msb_secret" "key" {
  service      = local.agent.service
  from_env     = var.key_command == null ? local.agent.variable : null
  from_command = var.key_command
}

resource "msb_egress_policy" "this" {
  presets        = var.presets
  allow          = var.allow
  internal_hosts = var.internal_hosts
  strict         = var.strict
}

resource "msb_sandbox" "this" {
  host    = var.host
  name    = var.name
  enabled = var.enabled
  image   = msb_image.this.reference
  cpus    = var.cpus
  memory  = var.memory
  egress  = msb_egress_policy.this.policy
  secrets = concat([msb_secret.key.binding], var.secrets)
  clones  = [{ host = var.repository, guest = "/workspace" }]

  passthrough_hosts = var.passthrough_hosts
  force_destroy     = var.force_destroy
}
