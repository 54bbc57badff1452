import {
  to       = msb_image.agent
  identity = { reference = "agent:1fb41a826655" }
}
