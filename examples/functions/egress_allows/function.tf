check "no_gists" {
  assert {
    condition     = !provider::msb::egress_allows(msb_sandbox.dev.effective_policy, "gist.github.com", 443)
    error_message = "The sandbox can reach gist.github.com."
  }
}
