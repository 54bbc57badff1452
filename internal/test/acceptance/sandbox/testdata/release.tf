resource "msb_egress_policy" "dev" {
  allow = ["api.test:443"]
}

resource "msb_secret" "stored" {
  name     = "STORED"
  hosts    = ["api.test"]
  value_wo = "not a real token"
}

resource "msb_secret" "file" {
  name      = "FILE"
  hosts     = ["git.test"]
  from_file = "token.txt"
}

resource "msb_volume" "data" {
  name = "data"
}

resource "msb_sandbox" "dev" {
  name     = "dev"
  image    = "git:1"
  memory   = "512M"
  egress   = msb_egress_policy.dev.policy
  secrets  = [msb_secret.stored.binding, msb_secret.file.binding]
  volumes  = [{ name = msb_volume.data.name, guest = "/data" }]
  mounts   = [{ host = "/usr/share/common-licenses", guest = "/mnt/licenses", read_only = true }]
  clones   = [{ host = "../app", guest = "/workspace" }]
  on_start = [{ name = "agent", run = "echo started >>~/starts; exec sleep infinity", ready = "test -s ~/starts" }]
}
