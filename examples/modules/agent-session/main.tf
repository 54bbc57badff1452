locals {
  session_configs = { for id, session in var.sessions : id => {
    session_id          = id
    provider            = session.provider
    model               = session.model
    harness             = session.harness
    repo_owner          = session.repo_owner
    repo_name           = session.repo_name
    branch              = session.branch
    base_sha            = session.base_sha
    working_branch_name = session.working_branch_name
    opencode_session_id = session.opencode_session_id
    agent_session_id    = session.agent_session_id
    repositories        = session.repositories
    mcp_servers         = var.mcp_servers
    extra               = lookup(var.session_extra, id, null)
  } }
}

resource "msb_egress_policy" "this" {
  name    = var.name
  presets = var.presets
  allow   = var.allow
  deny    = var.deny
  include = var.include_policies
  strict  = var.strict
}

resource "msb_secret" "this" {
  for_each = var.secrets

  name              = each.key
  service           = each.value.service
  hosts             = each.value.hosts
  passthrough_hosts = each.value.passthrough_hosts
  from_env          = each.value.from_env
  from_file         = each.value.from_file
  from_command      = each.value.from_command
  command_timeout   = each.value.command_timeout
  value_wo          = each.value.from_env == null && each.value.from_file == null && each.value.from_command == null ? var.secret_values[each.key] : null
}

resource "msb_sandbox" "this" {
  for_each = var.sessions

  host     = each.value.host
  name     = "${var.name}-${each.key}"
  enabled  = each.value.enabled
  when_off = each.value.when_off
  image    = var.image
  cpus     = var.cpus
  memory   = var.memory
  docker   = var.docker ? {} : null
  on_start = var.on_start
  git      = var.git

  passthrough_hosts = var.passthrough_hosts
  log_blocked       = var.log_blocked
  force_destroy     = each.value.force_destroy

  egress  = msb_egress_policy.this.policy
  secrets = [for secret in msb_secret.this : secret.binding]
  session = local.session_configs[each.key]
  env     = each.value.env
  clones  = each.value.clone == null ? null : [{ host = each.value.clone, guest = "/workspace", ref = each.value.clone_ref }]
  mounts  = each.value.checkout == null ? [] : [{ host = each.value.checkout, guest = "/workspace", expose = each.value.checkout_expose }]
}
