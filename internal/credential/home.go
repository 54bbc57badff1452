package credential

// InHome are the well-known places of credentials, as paths in the home directory.
var InHome = []string{
	".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli",
	".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/containers/auth.json", ".vault-token",
	".terraformrc", ".tofurc", ".terraform.d/credentials.tfrc.json", ".npmrc", ".pypirc", ".cargo/credentials.toml",
	".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/opencode/auth.json",
	".password-store", ".local/share/keyrings", "Library/Keychains",
}
