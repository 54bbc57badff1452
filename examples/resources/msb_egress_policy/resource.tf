resource "msb_egress_policy" "company" {
  name           = "company"
  internal_hosts = ["*.corp.example.com:443"]
  deny           = ["payroll.corp.example.com"]
}

resource "msb_egress_policy" "agent" {
  name       = "agent"
  include    = [msb_egress_policy.company.policy]
  allow      = ["api.anthropic.com", "*.github.com:443", "192.0.2.0/24:tcp:5432"]
  deny       = ["gist.github.com"]
  rate_limit = { upload = "5M" }
}
