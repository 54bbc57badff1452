# These need msb. Every session is off, so they boot nothing and need neither KVM nor the image.

variables {
  name          = "module-test"
  image         = "agent:test"
  allow         = ["*.example.com"]
  deny          = ["private.example.com"]
  secrets       = { TOKEN = { hosts = ["api.example.org"] } }
  secret_values = { TOKEN = "not-a-real-token" }
  mcp_servers   = [{ id = "docs", name = "Docs", type = "remote", url = "https://api.example.org/mcp", repo_scopes = ["acme/app"] }]
  session_extra = { one = { limit = 1, flags = [true, "a"] }, two = { limit = "none" } }
  sessions = {
    one = { provider = "anthropic", model = "a", enabled = false, repo_owner = "acme", repo_name = "app", branch = "main", harness = "claude", agent_session_id = "s", clone = "app", clone_ref = "next" }
    two = { provider = "anthropic", model = "b", enabled = false, when_off = "host", checkout = "examples" }
  }
}

run "one_sandbox_for_each_session" {
  assert {
    condition     = output.sandboxes.one.name == "module-test-one" && output.sandboxes.two.name == "module-test-two"
    error_message = "The sandboxes are not named after their sessions."
  }

  assert {
    condition     = alltrue([for sandbox in output.sandboxes : !sandbox.active && sandbox.problem == null])
    error_message = "A session that is off is active, or has a problem."
  }

  assert {
    condition     = output.shells.one != output.shells.two && alltrue([for shell in output.shells : fileexists(shell)])
    error_message = "Each session needs a shell of its own."
  }

  assert {
    condition     = msb_sandbox.this["one"].when_off == "refuse" && msb_sandbox.this["two"].when_off == "host"
    error_message = "Only a session that asks for it may run on the host."
  }

  assert {
    condition = alltrue([
      for host, allowed in { "www.example.com" = true, "api.example.org" = true, "private.example.com" = false, "example.net" = false } :
      provider::msb::egress_allows(output.sandboxes.one.effective_policy, host, 443) == allowed
    ])
    error_message = "A sandbox must reach the policy's hosts and its secrets' hosts, and no other."
  }

  assert {
    condition = jsondecode(output.session_configs.one) == {
      session_id  = "one", provider = "anthropic", model = "a", repo_owner = "acme", repo_name = "app", branch = "main"
      harness     = "claude", agent_session_id = "s", limit = 1, flags = [true, "a"]
      mcp_servers = [{ id = "docs", name = "Docs", type = "remote", enabled = true, url = "https://api.example.org/mcp", repoScopes = ["acme/app"] }]
    }
    error_message = "SESSION_CONFIG lost or gained a field."
  }

  assert {
    condition     = one(msb_sandbox.this["one"].clones) == { host = "app", guest = "/workspace", ref = "next" } && length(msb_sandbox.this["one"].mounts) == 0 && msb_sandbox.this["two"].clones == null
    error_message = "Only a session that asks for a clone gets one, and it shares no directory."
  }

  assert {
    condition     = output.placeholders.TOKEN == "$MSB_TOKEN"
    error_message = "The placeholder is not the documented one."
  }
}

run "git_and_passthrough_reach_each_sandbox" {
  variables {
    git               = { name = "Agent", email = "agent@example.com" }
    passthrough_hosts = ["model.example.com"]
  }

  assert {
    condition = alltrue([
      for sandbox in msb_sandbox.this :
      sandbox.git.name == "Agent" && sandbox.git.email == "agent@example.com" && sandbox.passthrough_hosts == toset(["model.example.com"])
    ])
    error_message = "A sandbox lacks git or passthrough_hosts."
  }
}

run "a_secret_needs_a_value" {
  command = plan

  variables {
    secret_values = {}
  }

  expect_failures = [var.secret_values]
}

run "extra_is_never_dropped" {
  command = plan

  variables {
    session_extra = {}
    sessions      = { one = { provider = "anthropic", model = "a", enabled = false, extra = { limit = 1 } } }
  }

  expect_failures = [var.sessions]
}

run "extra_needs_its_session" {
  command = plan

  variables {
    session_extra = { three = { limit = 1 } }
  }

  expect_failures = [var.session_extra]
}

run "bad_values_are_refused" {
  command = plan

  variables {
    cpus          = 1.5
    session_extra = {}
    sessions      = { "a b" = { provider = "anthropic", model = "a", enabled = false } }
  }

  expect_failures = [var.cpus, var.sessions]
}
