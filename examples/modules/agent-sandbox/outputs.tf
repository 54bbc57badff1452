output "command" {
  description = "The command that starts the agent in the sandbox."
  value       = "msbtf attach ${var.host == null ? "" : "--host ${var.host} "}${msb_sandbox.this.name} -- ${var.agent}"
}

output "image" {
  description = "The image's reference, for msbtf hosts."
  value       = msb_image.this.reference
}

output "active" {
  description = "Whether the sandbox runs as it is configured."
  value       = msb_sandbox.this.active
}
