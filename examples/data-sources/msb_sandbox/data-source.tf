check "sandbox_is_active" {
  data "msb_sandbox" "dev" {
    name = "dev"
  }

  assert {
    condition     = data.msb_sandbox.dev.active
    error_message = "The sandbox is not active: ${coalesce(data.msb_sandbox.dev.problem, "it is disabled")}."
  }
}
