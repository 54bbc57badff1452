variables {
  repository = "."
  enabled    = false
}

run "an_agent_gets_its_tool_its_key_and_its_host" {
  command = plan

  variables {
    agent   = "codex"
    presets = ["pypi"]
  }

  assert {
    condition     = msb_image.this.tools.codex.version == "0.177.3" && msb_secret.key.name == "OPENAI_API_KEY" && msb_secret.key.hosts == toset(["api.openai.com"])
    error_message = "The image or the secret is not Codex's."
  }

  assert {
    condition     = contains(jsondecode(msb_egress_policy.this.policy).allow, "pypi.org:tcp:443")
    error_message = "The preset is not in the policy."
  }
}

run "tools_replace_the_version" {
  command = plan

  variables {
    agent = "claude"
    tools = { claude = { version = "2.1.300" }, docker = {} }
  }

  assert {
    condition     = msb_image.this.tools.claude.version == "2.1.300"
    error_message = "The module's version won."
  }
}

run "an_unknown_agent_is_refused" {
  command = plan

  variables {
    agent = "cloude"
  }

  expect_failures = [var.agent]
}
