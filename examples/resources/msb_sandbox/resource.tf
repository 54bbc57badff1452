resource "msb_sandbox" "dev" {
  name    = "dev"
  enabled = true
  image   = msb_image.agent.reference
  cpus    = 2
  memory  = "4G"

  egress  = msb_egress_policy.agent.policy
  secrets = [msb_secret.github.binding, msb_secret.anthropic.binding]
  clones  = [{ host = "~/src/app", guest = "/workspace" }]
  volumes = [{ name = msb_volume.cache.name, guest = "/home/agent/.npm" }]
  ports   = [{ guest = 4096 }]

  on_start = [{
    name  = "opencode"
    run   = "opencode serve --hostname 0.0.0.0 --port 4096"
    ready = "exec 3</dev/tcp/127.0.0.1/4096"
  }]
}

output "shell" {
  value = msb_sandbox.dev.shell
}
