import {
  to       = msb_sandbox.dev
  identity = { name = "dev" }
}
