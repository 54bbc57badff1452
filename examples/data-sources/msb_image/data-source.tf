data "msb_image" "agent" {
  reference = "agent:latest"
}

output "digest" {
  value = data.msb_image.agent.digest
}
