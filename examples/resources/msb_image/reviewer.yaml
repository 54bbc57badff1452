packages: [git, ripgrep]
steps:
  - {copy: runtime, to: /app/runtime}
