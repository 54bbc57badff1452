// Package credential recognises the well-known files of credentials, and logins in addresses.
package credential

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Kind says what the name of a file lets one expect of it.
type Kind int

// The kinds of file, by what makes one hold credentials.
const (
	// Ordinary holds none, unless IsKey finds a key in it.
	Ordinary Kind = iota
	// Store exists to hold credentials, and does unless it is blank.
	Store
	// Settings do if they set a password or a token, or hold a private key or an address with a login.
	Settings
	// Manifest does if an address in it has a login.
	Manifest
	// Lockfile is a Manifest that a tool writes, so nobody chose to put the login there.
	Lockfile
)

var (
	byName = index(map[Kind]string{
		Store: `.netrc _netrc .git-credentials .pgpass .vault-token .dev.vars master.key secring.gpg .htpasswd
			id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk`,
		Settings: `.npmrc .pnpmrc .yarnrc .yarnrc.yml bunfig.toml .bunfig.toml .pypirc pip.conf pip.ini uv.toml auth.toml .condarc nuget.config gradle.properties
			.envrc .gitconfig .dockercfg .s3cfg .boto .my.cnf rclone.conf kubeconfig .tofurc credentials credentials.toml credentials.json .credentials.json
			credentials.tfrc.json auth.json oauth_creds.json application_default_credentials.json accesstokens.json msal_token_cache.json .mcp.json
			.sentryclirc .secrets secrets.toml secrets.json secrets.yml secrets.yaml local.settings.json opencode.json opencode.jsonc`,
		Manifest: `package.json pnpm-workspace.yaml pyproject.toml pipfile cargo.toml gemfile composer.json .gitmodules`,
		Lockfile: `npm-shrinkwrap.json package.resolved .yarn-integrity`,
	})
	byExtension = index(map[Kind]string{Store: `.env .p12 .pfx .ppk .kdbx`, Settings: `.pem .key .p8 .kubeconfig`, Lockfile: `.lock .lockb .locked .lockfile`})
	// lockNames are such as package-lock.json, packages.lock.json and pylock.dev.toml.
	lockNames = lexical.Pattern(`(^|[._-])(py)?lock\.(json|ya?ml|(.+\.)?toml)$`)
	// byDirectory is for names that are ordinary anywhere else.
	byDirectory = index(map[Kind]string{
		Store: `gcloud/credentials.db gcloud/access_tokens.db git/credentials .gem/credentials`,
		Settings: `.aws/config .kube/config .docker/config.json gh/hosts.yml glab-cli/config.yml .m2/settings.xml .bundle/config .cargo/config.toml
			.claude/settings.local.json .cursor/mcp.json .vscode/mcp.json`,
	})
	// harmlessWords mark a variant of .env that is a template, or is encrypted.
	harmlessWords = strings.Fields("example examples sample template tmpl tpl dist default defaults schema vault enc encrypted gpg age sops")
	// packageDirs hold what others have published, whose tests often come with keys.
	packageDirs = []string{"node_modules", "site-packages", "dist-packages"}
)

func index(lists map[Kind]string) map[string]Kind {
	kinds := map[string]Kind{}
	for kind, names := range lists {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = kind
		}
	}
	return kinds
}

// KindOf takes the path of a file, and the directory that the path is relative to. It ignores case, as some disks do.
func KindOf(top, file string) Kind {
	dir, name := path.Split(file)
	switch name = strings.ToLower(name); {
	case strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-") || strings.HasPrefix(name, ".env_") || name == ".env~" || strings.HasSuffix(name, ".env"):
		words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(harmlessWords, word) }) {
			return Ordinary
		}
		return Store
	case strings.HasPrefix(name, "client_secret") && strings.HasSuffix(name, ".json"):
		return Settings
	case strings.Contains(name, "lock.") && lockNames().MatchString(name):
		return Lockfile
	case strings.HasPrefix(name, "requirements") && strings.HasSuffix(name, ".txt"):
		return Manifest
	case (strings.HasPrefix(name, "config") || strings.HasSuffix(name, "head")) && strings.Contains(strings.ToLower(top+"/"+dir), ".git/"):
		// FETCH_HEAD and the log of HEAD name the addresses that were fetched.
		if name == "config" || name == "config.worktree" {
			return Settings
		}
		if name == "head" || name == "fetch_head" {
			return Manifest
		}
	}
	if dir == "" {
		dir = top
	}
	var key [128]byte
	inDirectory := append(append(append(key[:0], strings.ToLower(path.Base(dir))...), '/'), name...)
	for _, kind := range [...]Kind{byDirectory[string(inDirectory)], byName[name], byExtension[path.Ext(name)]} {
		if kind != Ordinary {
			return kind
		}
	}
	return Ordinary
}

// InPackage reports whether a file is part of an installed package.
func InPackage(file string) bool {
	// pnpm keeps a copy of the project's lockfile there.
	return !strings.HasSuffix(file, "/.pnpm/lock.yaml") && slices.ContainsFunc(strings.Split(path.Dir(path.Dir(file)), "/"), func(dir string) bool { return slices.Contains(packageDirs, dir) })
}

var secretSetting = lexical.Pattern(`(?i)(?:token|password|passwd|secret|_auth|"auth|authident|apikey|[_-]key|key-data|extraheader|bundle_\w+__(?:com|org|net|io))` +
	`(?:["']?[ \t]*[=:>]|"[ \t]+(?:value=)?)[ \t]*["']?([^\s"',]*)`)

// HeldIn reports whether a file of this kind holds credentials.
func (k Kind) HeldIn(content []byte) bool {
	if k == Store || k == Settings {
		if text, err := lexical.DecodeText(content); err == nil {
			content = []byte(text)
		}
	}
	switch k {
	case Ordinary:
		return false
	case Store:
		return len(bytes.TrimSpace(content)) > 0
	case Settings:
		isSet := func(found [][]byte) bool { return isValue(string(found[1])) }
		if bytes.Contains(content, []byte(privateKey)) || slices.ContainsFunc(secretSetting().FindAllSubmatch(content, -1), isSet) {
			return true
		}
	}
	return LoginLine(content) > 0
}

var reference = lexical.Pattern(`^(\$[{(]|\$[A-Za-z_]+$|%[A-Za-z_]+%|%\(|[{<\[])`)

// isValue is false for what only stands for a value, such as ${NPM_TOKEN}.
func isValue(text string) bool {
	return !slices.Contains([]string{"", "null", "true", "false"}, text) && !reference().MatchString(text)
}

const privateKey = "PRIVATE KEY"

// IsKey finds a private key under any name. It is asked of every file, so the first bytes nearly always decide.
func IsKey(content []byte) bool {
	const largest = 64 << 10
	if len(content) > largest {
		return false
	}
	content = bytes.TrimLeft(content, "\ufeff \t\r\n")
	starts := func(prefix string) bool { return bytes.HasPrefix(content, []byte(prefix)) }
	switch {
	case starts("-----BEGIN ") || starts("Bag Attributes"):
		return bytes.Contains(content, []byte(privateKey))
	case starts("{"):
		// A cloud's service account.
		return bytes.Contains(content, []byte(`"private_key"`)) && bytes.Contains(content, []byte(privateKey))
	case starts("# created: "):
		return bytes.Contains(content, []byte("\nAGE-SECRET-KEY-"))
	}
	return starts("PuTTY-User-Key-File-") || starts("AGE-SECRET-KEY-")
}
