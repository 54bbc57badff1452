# A small image for an agent that needs a shell, git and little else.
packages: [curl, git, jq]
