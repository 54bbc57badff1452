locals {
  release = { source = var.tools_source, mirror = var.conda_mirror }
}

resource "msb_image" "this" {
  name      = var.name
  aliases   = var.aliases
  base      = var.base
  context   = var.context
  packages  = sort(setunion(var.packages, var.extra_packages))
  env       = var.env
  triggers  = var.triggers
  pull_from = var.pull_from
  lock_file = var.lock_file
  npm       = { registry = var.npm_registry }

  npm_global = var.npm_global
  checks     = var.checks

  tools = {
    node   = var.node_version == null ? null : merge(local.release, { version = var.node_version })
    uv     = var.uv_version == null ? null : merge(local.release, { version = var.uv_version })
    go     = var.go_version == null ? null : merge(local.release, { version = var.go_version })
    python = var.python_version == null ? null : merge(local.release, { version = var.python_version })
    rust   = var.rust_version == null ? null : merge(local.release, { version = var.rust_version })
    claude = var.claude_version == null ? null : { version = var.claude_version }
    codex  = var.codex_version == null ? null : { version = var.codex_version }
    gemini = var.gemini_version == null ? null : { version = var.gemini_version }
    pnpm   = var.pnpm_version == null ? null : { version = var.pnpm_version }
    bun    = var.bun_version == null ? null : { version = var.bun_version }
    docker = var.docker ? {} : null
  }
  opencode = var.opencode_version == null ? null : { version = var.opencode_version, plugins = var.opencode_plugins }

  steps = concat(
    [for source, destination in var.copy : { copy = source, content = null, to = destination, run = null }],
    [for destination, text in var.files : { copy = null, content = text, to = destination, run = null }],
    [for script in var.run : { copy = null, content = null, to = null, run = script }],
  )
}
