resource "msb_image" "agent" {
  name    = "agent"
  base    = "dockerfile://Dockerfile"
  aliases = ["agent:latest"]
}
