# These need BuildKit and msb. TF_VAR_base names a base other than ubuntu:24.04.

run "the_default_is_the_full_image" {
  command = plan

  variables {
    extra_packages = ["sqlite3", "git"]
  }

  assert {
    condition     = alltrue([for tool in ["node", "pnpm", "bun", "uv", "docker"] : msb_image.this.tools[tool] != null]) && msb_image.this.opencode != null
    error_message = "A tool is missing."
  }

  assert {
    condition     = toset(msb_image.this.packages) == setunion(var.packages, ["sqlite3"])
    error_message = "The packages are not the standard ones and the extra ones."
  }

  assert {
    condition     = output.reference == "agent:${substr(output.source_hash, 0, 12)}"
    error_message = "The reference does not carry the hash."
  }
}

run "copies_come_before_scripts" {
  variables {
    name             = "module-test"
    packages         = []
    node_version     = null
    pnpm_version     = null
    bun_version      = null
    uv_version       = null
    opencode_version = null
    docker           = false
    context          = "examples/basic"
    copy             = { runtime = "/app/runtime" }
    run              = ["test -f /app/runtime/bridge.py", "! command -v node"]
  }

  assert {
    condition     = startswith(output.digest, "sha256:")
    error_message = "The image is not in msb."
  }
}

run "bad_values_are_refused" {
  command = plan

  variables {
    name         = "agent:latest"
    node_version = "22"
    tools_source = "apt"
  }

  expect_failures = [var.name, var.node_version, var.tools_source]
}

run "settings_that_would_do_nothing_are_refused" {
  command = plan

  variables {
    opencode_version = null
    opencode_plugins = ["left-pad@1.3.0"]
    conda_mirror     = "https://conda.example.com/conda-forge"
  }

  expect_failures = [var.opencode_plugins, var.conda_mirror]
}
