import {
  to       = msb_volume.cache
  identity = { name = "npm-cache" }
}
