resource "msb_volume" "cache" {
  name = "npm-cache"
}

resource "msb_volume" "database" {
  name = "database"
  size = "10G"
}
