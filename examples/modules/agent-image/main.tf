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
  npm       = { registry = var.npm_registry }

  tools = {
    node   = var.node_version == null ? null : merge(local.release, { version = var.node_version })
    uv     = var.uv_version == null ? null : merge(local.release, { version = var.uv_version })
    pnpm   = var.pnpm_version == null ? null : { version = var.pnpm_version }
    bun    = var.bun_version == null ? null : { version = var.bun_version }
    docker = var.docker ? {} : null
  }
  opencode = var.opencode_version == null ? null : { version = var.opencode_version, plugins = var.opencode_plugins }

  steps = concat(
    [for source, destination in var.copy : { copy = source, to = destination, run = null }],
    [for script in var.run : { copy = null, to = null, run = script }],
  )
}
