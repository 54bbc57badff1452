variable "agent" {
  description = "claude, codex or gemini."
  type        = string
  nullable    = false

  validation {
    condition     = contains(["claude", "codex", "gemini"], var.agent)
    error_message = "Write claude, codex or gemini."
  }
}

variable "repository" {
  description = "A git repository on this machine. The guest gets its own clone at /workspace."
  type        = string
  nullable    = false
}

variable "presets" {
  description = "Well-known sets of hosts that the sandbox may reach, such as pypi and github."
  type        = set(string)
  default     = null
}

variable "allow" {
  description = "More hosts that it may reach."
  type        = set(string)
  default     = null
}

variable "internal_hosts" {
  description = "Hosts that it may reach at private addresses."
  type        = set(string)
  default     = null
}

variable "strict" {
  description = "False lets an allowed name open any protocol to its addresses, and so other sites there. Default: true."
  type        = bool
  default     = null
}

variable "passthrough_hosts" {
  description = "More hosts that may receive the secrets' placeholders as they are."
  type        = set(string)
  default     = null
}

variable "name" {
  description = "The name of the sandbox and of its image."
  type        = string
  default     = "dev"
  nullable    = false
}

variable "host" {
  description = "Where the sandbox runs, such as ssh://agents@big.example.com or kubernetes://prod/agents. Null is the provider's."
  type        = string
  default     = null
}

variable "key_command" {
  description = "A command that prints the agent's key. Null takes it from ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY."
  type        = list(string)
  default     = null
}

variable "secrets" {
  description = "The binding of each further msb_secret."
  type        = list(object({ name = string, hosts = list(string), options = string, revision = string }))
  default     = []
  nullable    = false
}

variable "base" {
  description = "The apt-based image to build on. Null is ubuntu:24.04."
  type        = string
  default     = null
}

variable "lock_file" {
  description = "A file that fixes every version in the image. msbtf lock writes it."
  type        = string
  default     = null
}

variable "packages" {
  description = "More apt packages."
  type        = list(string)
  default     = null
}

variable "tools" {
  description = "More tools, as in msb_image. An entry for the agent replaces the module's version."
  type        = any
  default     = {}
  nullable    = false
}

variable "cpus" {
  description = "Virtual processors."
  type        = number
  default     = 2
  nullable    = false
}

variable "memory" {
  description = "Memory."
  type        = string
  default     = "4G"
  nullable    = false
}

variable "enabled" {
  description = "False stops the sandbox and keeps its disk."
  type        = bool
  default     = true
  nullable    = false
}

variable "force_destroy" {
  description = "True gives up the agent's work when the sandbox is destroyed, without fetching it. Apply it before the destroy."
  type        = bool
  default     = null
}
