variable "name" {
  description = "The image's name in msb, without a tag."
  type        = string
  default     = "agent"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z0-9]+([._/-]+[a-z0-9]+)*$", var.name))
    error_message = "Use lower-case letters and digits, joined by . _ - or /, and no tag."
  }
}

variable "aliases" {
  description = "Stable references, such as agent:latest."
  type        = set(string)
  default     = null
}

variable "base" {
  description = "The apt-based image to build on. Null is ubuntu:24.04."
  type        = string
  default     = null
}

variable "context" {
  description = "The directory that copy reads from. Null is the root module's."
  type        = string
  default     = null
}

variable "lock_file" {
  description = "A file that fixes every version in the image. msbtf lock writes it."
  type        = string
  default     = null
}

variable "packages" {
  description = "The standard apt packages."
  type        = set(string)
  default     = ["build-essential", "curl", "git", "jq", "python3", "ripgrep", "unzip"]
  nullable    = false
}

variable "extra_packages" {
  description = "More apt packages."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "node_version" {
  description = "The exact version of Node.js, or null to leave it out."
  type        = string
  default     = "22.22.3"

  validation {
    condition     = var.node_version == null || can(regex("^\\d+\\.\\d+\\.\\d+(-.+)?$", var.node_version))
    error_message = "Give an exact version, such as 22.22.3, or null."
  }
}

variable "pnpm_version" {
  description = "The exact version of pnpm, or null to leave it out."
  type        = string
  default     = "10.29.3"

  validation {
    condition     = var.pnpm_version == null || can(regex("^\\d+\\.\\d+\\.\\d+(-.+)?$", var.pnpm_version))
    error_message = "Give an exact version, such as 10.29.3, or null."
  }
}

variable "bun_version" {
  description = "The exact version of Bun, or null to leave it out."
  type        = string
  default     = "1.3.14"

  validation {
    condition     = var.bun_version == null || can(regex("^\\d+\\.\\d+\\.\\d+(-.+)?$", var.bun_version))
    error_message = "Give an exact version, such as 1.3.14, or null."
  }
}

variable "uv_version" {
  description = "The exact version of uv, or null to leave it out."
  type        = string
  default     = "0.12.21"

  validation {
    condition     = var.uv_version == null || can(regex("^\\d+\\.\\d+\\.\\d+(-.+)?$", var.uv_version))
    error_message = "Give an exact version, such as 0.12.21, or null."
  }
}

variable "go_version" {
  description = "The exact version of Go, such as 1.26.3. Null leaves it out."
  type        = string
  default     = null
}

variable "python_version" {
  description = "The exact version of Python, such as 3.13.5. Null leaves it out."
  type        = string
  default     = null
}

variable "rust_version" {
  description = "The exact version of Rust, such as 1.96.0. Null leaves it out."
  type        = string
  default     = null
}

variable "claude_version" {
  description = "The exact version of Claude Code, such as 2.1.358. Null leaves it out."
  type        = string
  default     = null
}

variable "codex_version" {
  description = "The exact version of Codex, such as 0.177.3. Null leaves it out."
  type        = string
  default     = null
}

variable "gemini_version" {
  description = "The exact version of Gemini CLI, such as 0.72.0. Null leaves it out."
  type        = string
  default     = null
}

variable "npm_global" {
  description = "npm packages whose programs go on PATH, each as NAME@VERSION."
  type        = list(string)
  default     = null
}

variable "opencode_version" {
  description = "The exact version of OpenCode, or null to leave it out."
  type        = string
  default     = "1.18.33"

  validation {
    condition     = var.opencode_version == null || can(regex("^\\d+\\.\\d+\\.\\d+(-.+)?$", var.opencode_version))
    error_message = "Give an exact version, such as 1.18.33, or null."
  }
}

variable "opencode_plugins" {
  description = "OpenCode plugins to bake in, each as NAME@VERSION."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(var.opencode_plugins) == 0 || var.opencode_version != null
    error_message = "Plugins need OpenCode: set opencode_version, or remove them."
  }
}

variable "docker" {
  description = "Whether the image has a Docker engine."
  type        = bool
  default     = true
  nullable    = false
}

variable "copy" {
  description = "Paths in the context, and where each goes in the image. They are copied in the order of their names."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "files" {
  description = "Paths in the image, and the text of each. They are written after the copies. Not for secrets."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "run" {
  description = "Scripts that run as root, in order, after the copies and the files."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "checks" {
  description = "Scripts that must pass as the agent in the finished image, with no network."
  type        = list(string)
  default     = null
}

variable "env" {
  description = "The image's environment. Not for secrets."
  type        = map(string)
  default     = null
}

variable "triggers" {
  description = "Any change here fetches the packages again."
  type        = map(string)
  default     = null
}

variable "pull_from" {
  description = "A repository to take the image from, if CI has pushed it there under the same hash."
  type        = string
  default     = null
}

variable "npm_registry" {
  description = "The URL of the npm registry that the build uses. Null is npm's own."
  type        = string
  default     = null
}

variable "tools_source" {
  description = "Where node, uv, Go, Python and Rust come from: makers, for their upstream archives, or conda-forge."
  type        = string
  default     = "makers"
  nullable    = false

  validation {
    condition     = contains(["makers", "conda-forge"], var.tools_source)
    error_message = "Write makers or conda-forge."
  }
}

variable "conda_mirror" {
  description = "The URL of a copy of the conda-forge channel."
  type        = string
  default     = null

  validation {
    condition     = var.conda_mirror == null || var.tools_source == "conda-forge"
    error_message = "It is used only with tools_source = \"conda-forge\": set that, or remove it."
  }
}
