output "session_config" {
  value = provider::msb::session_config({
    session_id = "4f1c"
    provider   = "anthropic"
    model      = "claude-sonnet-4-5"
    harness    = "opencode"
    repo_owner = "example"
    repo_name  = "app"
    mcp_servers = [{
      id      = "github"
      name    = "GitHub"
      type    = "remote"
      url     = "https://api.github.com/mcp"
      headers = { Authorization = "Bearer ${msb_secret.github.placeholder}" }
    }]
    extra = { limits = { turns = 40 } } # becomes the top-level field "limits"
  })
}
