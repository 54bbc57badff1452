output "shells" {
  description = "By session: the executable to give an agent as its shell."
  value       = { for id, sandbox in msb_sandbox.this : id => sandbox.shell }
}

output "sandboxes" {
  description = "By session: the sandbox's name, status, active, problem and effective_policy."
  value = { for id, sandbox in msb_sandbox.this : id => {
    name             = sandbox.name
    status           = sandbox.status
    active           = sandbox.active
    problem          = sandbox.problem
    effective_policy = sandbox.effective_policy
  } }
}

output "session_configs" {
  description = "By session: the JSON that the guest has in SESSION_CONFIG."
  value       = { for id, session in local.session_configs : id => provider::msb::session_config(session) }
}

output "placeholders" {
  description = "By secret: what the guest sees in place of its value."
  value       = { for name, secret in msb_secret.this : name => secret.placeholder }
}
