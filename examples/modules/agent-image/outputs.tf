output "reference" {
  description = "What to give a sandbox as its image. It is known at plan time."
  value       = msb_image.this.reference
}

output "digest" {
  description = "The digest of the image's manifest."
  value       = msb_image.this.digest
}

output "source_hash" {
  description = "The SHA-256 of all that the image is built from."
  value       = msb_image.this.source_hash
}

output "build_log" {
  description = "The build's log, for tail -F."
  value       = msb_image.this.build_log
}
