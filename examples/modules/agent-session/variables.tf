variable "name" {
  description = "Each sandbox is named NAME-SESSION."
  type        = string
  default     = "agent"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9][A-Za-z0-9._-]*$", var.name))
    error_message = "Use letters, digits and . _ -, and start with a letter or a digit."
  }
}

variable "image" {
  description = "An image in msb's store, such as the reference of the module agent-image."
  type        = string
  nullable    = false
}

variable "presets" {
  description = "Well-known sets of hosts that every sandbox may reach, such as pypi and github."
  type        = set(string)
  default     = null
}

variable "log_blocked" {
  description = "Whether msb logs what the policy refuses, for msbtf blocked. Default: true."
  type        = bool
  default     = null
}

variable "allow" {
  description = "What every sandbox may reach, beside its secrets' hosts. All else is denied."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "strict" {
  description = "False lets an allowed name open any protocol to its addresses, and so other sites there. Default: true."
  type        = bool
  default     = null
}

variable "deny" {
  description = "Exceptions to allow."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "include_policies" {
  description = "The policy of other msb_egress_policy resources, whose rules and settings apply too."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "secrets" {
  description = "Credentials, by the variable that holds the placeholder in the guest. One with none of from_env, from_file and from_command takes its value from secret_values."
  type = map(object({
    service           = optional(string)
    hosts             = optional(set(string))
    from_env          = optional(string)
    from_file         = optional(string)
    from_command      = optional(list(string))
    command_timeout   = optional(string)
    passthrough_hosts = optional(set(string))
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for secret in var.secrets : length([for given in [secret.from_env != null, secret.from_file != null, secret.from_command != null] : given if given]) <= 1])
    error_message = "Give a secret only one of from_env, from_file and from_command."
  }

  validation {
    condition     = alltrue([for secret in var.secrets : secret.hosts == null ? secret.service != null : length(secret.hosts) > 0])
    error_message = "Give each secret a service, or at least one host that may receive its value."
  }
}

variable "secret_values" {
  description = "The values of the secrets that name no other source. They reach neither the state nor a plan."
  type        = map(string)
  default     = {}
  nullable    = false
  sensitive   = true
  ephemeral   = true

  validation {
    condition     = alltrue([for name, secret in var.secrets : secret.from_env != null || secret.from_file != null || secret.from_command != null || contains(keys(var.secret_values), name)])
    error_message = "A secret has no value: give it from_env, from_file or from_command, or an entry here under its name."
  }
}

variable "passthrough_hosts" {
  description = "More hosts that may receive the secrets' placeholders as they are, such as a model that needs no key. The secrets' own hosts always may."
  type        = set(string)
  default     = null
}

# A map, because an object would drop a misspelt key, and the host user would sign the commits.
variable "git" {
  description = "The name and email of the guests' commits. Default: the host user's."
  type        = map(string)
  default     = null
}

variable "sessions" {
  description = "One sandbox each, by the session's ID."
  type = map(object({
    provider            = string
    model               = string
    harness             = optional(string)
    enabled             = optional(bool, true)
    host                = optional(string)
    when_off            = optional(string, "refuse")
    clone               = optional(string)
    clone_ref           = optional(string)
    force_destroy       = optional(bool)
    checkout            = optional(string)
    checkout_expose     = optional(list(string))
    env                 = optional(map(string))
    repo_owner          = optional(string)
    repo_name           = optional(string)
    branch              = optional(string)
    base_sha            = optional(string)
    working_branch_name = optional(string)
    opencode_session_id = optional(string)
    agent_session_id    = optional(string)
    repositories = optional(list(object({
      repo_owner = string
      repo_name  = string
      branch     = string
      base_sha   = optional(string)
    })))
    extra = optional(any) # declared only to be refused below, and not dropped unnoticed
  }))
  nullable = false

  validation {
    condition     = alltrue([for session in var.sessions : session.extra == null])
    error_message = "Give a session's extra in the variable session_extra, under the session's ID."
  }

  validation {
    condition     = alltrue([for id in keys(var.sessions) : can(regex("^[A-Za-z0-9._-]+$", id))])
    error_message = "A session's ID is part of its sandbox's name: use letters, digits and . _ -."
  }

  validation {
    condition     = alltrue([for session in var.sessions : session.clone == null ? session.clone_ref == null : session.checkout == null])
    error_message = "Give a session clone or checkout, not both, and clone_ref only with clone."
  }

  validation {
    condition     = alltrue([for session in var.sessions : contains(["refuse", "host"], session.when_off)])
    error_message = "when_off is refuse or host."
  }
}

# Not a key of sessions: Terraform gives all the values of a map one type, so it would turn one
# session's 1 into "1" to match another's, or refuse the two.
variable "session_extra" {
  description = "By session: more top-level fields for its SESSION_CONFIG, with any JSON values."
  type        = any
  default     = {}
  nullable    = false

  validation {
    condition     = try(length(setsubtract(keys(var.session_extra), keys(var.sessions))) == 0, false)
    error_message = "Give a map whose keys are IDs in sessions."
  }
}

variable "mcp_servers" {
  description = "The MCP servers of every session. Write a credential as $MSB_NAME, the placeholder of the secret NAME."
  type = list(object({
    id          = string
    name        = string
    type        = string
    enabled     = optional(bool)
    command     = optional(list(string))
    url         = optional(string)
    env         = optional(map(string))
    headers     = optional(map(string))
    repo_scopes = optional(list(string))
  }))
  default = null
}

variable "cpus" {
  description = "The virtual processors of each sandbox."
  type        = number
  default     = 2
  nullable    = false

  validation {
    condition     = var.cpus >= 1 && floor(var.cpus) == var.cpus
    error_message = "Give a whole number, 1 or more."
  }
}

variable "memory" {
  description = "The memory of each sandbox."
  type        = string
  default     = "4G"
  nullable    = false
}

variable "docker" {
  description = "Whether each sandbox runs a Docker daemon. The image must have one."
  type        = bool
  default     = false
  nullable    = false
}

variable "on_start" {
  description = "Commands to start after each boot, as in msb_sandbox."
  type = list(object({
    run     = string
    name    = optional(string)
    user    = optional(string)
    ready   = optional(string)
    timeout = optional(string)
  }))
  default = null
}
