package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// newRepository makes ~/app, and moves the test into an empty directory.
func newRepository(t *testing.T, files map[string]string) (top string) {
	inCheckout(t)
	t.Chdir(t.TempDir())
	top = filepath.Join(os.Getenv("HOME"), "app")
	require.NoError(t, exec.Command("git", "init", "--quiet", top).Run())
	testenv.WriteFiles(t, top, files)
	return top
}

// initialised has single spaces in what was printed and in main.tf. active is main.tf without its comments.
type initialised struct{ said, text, active string }

func runInit(t *testing.T, flags ...string) initialised {
	result := runLine(t, "init ~/app --no-lock", flags...)
	require.Zero(t, result.Status, result.Stderr)
	text := testenv.ReadFile(t, "main.tf")
	require.Equal(t, text, string(hclwrite.Format([]byte(text))))
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return initialised{oneLine(result.Stdout), oneLine(text), oneLine(regexp.MustCompile(`(?m)^ *#.*`).ReplaceAllString(text, ""))}
}

func TestInitOfAMonorepo(t *testing.T) {
	top := newRepository(t, map[string]string{
		".nvmrc": "22.1.0\n", ".dockerignore": "*\n", "compose.yaml": "",
		"package.json": `{"packageManager": "pnpm@9.15.9", "devDependencies": {"@playwright/test": "1", "puppeteer": "1"}}`, "pnpm-lock.yaml": "lockfileVersion: '9.0'\n", "package-lock.json": "{}",
		"services/api/pyproject.toml": "[project]\nrequires-python = '>=3.11'\n", "services/api/uv.lock": "", "services/api/requirements.txt": "a==1",
		"a/go.mod": "module a\ngo 1.23.4\n", "a/go.sum": "", "b/go.mod": "module b\ngo 1.24.3\n", "b/go.sum": "",
		"old/package.json": `{"packageManager": "pnpm@8.0.0"}`, "old/pnpm-lock.yaml": "lockfileVersion: '6.0'\n", "tool/requirements.txt": "floats\n",
		"ml/pyproject.toml": "", "ml/uv.lock": "[[package]]\nname = 'built'\nsdist = { url = 'https://a.test' }\n",
		"site/package.json": "{}", "site/package-lock.json": `{"packages": {"node_modules/a": {"resolved": "git+ssh://git@a.test/a#1"}}}`,
		".gitignore": "scratch\n", "scratch/Cargo.toml": "", "old/.nvmrc": "18",
		"examples/x/Cargo.toml": "", "node_modules/x/yarn.lock": "", "sub/.git": "", "sub/Cargo.toml": "",
	})
	require.NoError(t, exec.Command("git", "-C", top, "remote", "add", "origin", "git@github.com:acme/app.git").Run())
	got := runInit(t, "--agent", "codex")
	testenv.RequireAll(t, got.active, `contexts = { app = "~/app" }`, `env = { PUPPETEER_SKIP_DOWNLOAD = "true" }`, `tools = { codex = { version = "latest" } docker = {} `+
		`go = { version_file = "b/go.mod", from = "app" } node = { version_file = ".nvmrc", from = "app" } pnpm = { version_file = "package.json", from = "app" } `+
		`python = { version_file = "services/api/pyproject.toml", from = "app" } uv = { version = "latest" } }`,
		`prebake = { a = { lockfile = "a/go.sum", from = "app" } b = { lockfile = "b/go.sum", from = "app" } pnpm = { lockfile = "pnpm-lock.yaml", from = "app" } `+
			`services-api = { lockfile = "services/api/uv.lock", from = "app" } }`,
		`service = "openai" from_env = "OPENAI_API_KEY"`, `presets = ["docker-hub", "github", "nodejs", "playwright", "pypi", "ubuntu", "uv-python"]`,
		`clones = [{ host = "~/app", guest = "/workspace" }] docker = {}`)
	assert.NotRegexp(t, `22\.1|9\.15|3\.11|1\.24`, got.text, "no version is copied")
	assert.Contains(t, got.text, `# ml = { lockfile = "ml/uv.lock", from = "app", scripts = true }`)
	testenv.RequireAll(t, got.said, "node 22.1.0 .nvmrc", "Docker compose.yaml", "package-lock.json is not prebaked, because packageManager names pnpm",
		"old/pnpm-lock.yaml is not prebaked, because it needs pnpm 8.0.0", "tool/requirements.txt:1 gives floats no exact version", "built has no wheel", "old/.nvmrc asks for node 18. An image has one version, which is that of .nvmrc", "The repository has no commit",
		"site/package-lock.json is not prebaked, because it has a dependency from git",
		"terraform init && msbtf lock && terraform apply msbtf attach dev -- codex")
	assert.NoFileExists(t, "agent.lock.json")
}

func TestWithNoNewestVersionInitTakesThatOfTheProjectsTests(t *testing.T) {
	for engines, want := range map[string]string{"": ".github/workflows/test.yml", ">=18": ".github/workflows/test.yml", ">=24": "package.json", "^20": "package.json"} {
		newRepository(t, map[string]string{
			"package.json": `{"engines": {"node": "` + engines + `"}}`, ".github/workflows/release.yml": "node-version: 20", ".github/workflows/test.yml": "node-version: [20, 22]",
		})
		assert.Contains(t, runInit(t).active, `node = { version_file = "`+want+`"`, engines)
	}
}

func TestInitOfADevContainer(t *testing.T) {
	newRepository(t, map[string]string{".devcontainer/Dockerfile": "FROM debian\n", ".devcontainer/devcontainer.json": "\ufeff" + `{
		// A comment, and trailing commas.
		"build": {"dockerfile": "Dockerfile", "args": {"VARIANT": "12", "USER": "${localEnv:USER}"}},
		"features": {"ghcr.io/devcontainers/features/node:1": {"version": "20"}, "ghcr.io/devcontainers/features/docker-in-docker:2": {},
		  "ghcr.io/devcontainers/features/github-cli:1": {}, "ghcr.io/other/features/node:1": {},},
		"containerEnv": {"MODE": "dev", "ROOT": "${containerWorkspaceFolder}/x", "KEY": "${localEnv:AWS_KEY}", "MSB_X": "1", "ANTHROPIC_API_KEY": "theirs"},
		"remoteEnv": {"PATH": "${containerEnv:PATH}:/more", "GONE": null},
		"forwardPorts": [3000, "db:5432", 80], "appPort": "8000:8080",
		"initializeCommand": "touch ran", "mounts": ["source=~/.ssh,target=/ssh"], "postCreateCommand": "npm ci", "privileged": true,
	}`})
	got := runInit(t)
	testenv.RequireAll(t, got.active, `base = "dockerfile://Dockerfile" dockerfile = { from = "devcontainer", args = { VARIANT = "12" } }`, `devcontainer = "~/app/.devcontainer"`,
		`node = { version_file = ".devcontainer/devcontainer.json", from = "app" }`, `"gh"`, "docker = {}", "ports = [{ guest = 3000 }, { guest = 8080, host = 8000 }]",
		`MODE = "dev" PATH = "$PATH:/more" ROOT = "/workspace/x" }`)
	assert.NotRegexp(t, "ssh|touch|npm ci|AWS|MSB_X|theirs|mounts|GONE", got.text)
	testenv.RequireAll(t, got.said, "initializeCommand is not carried over", "mounts is not", "postCreateCommand is not", "privileged is not", "ghcr.io/other/features/node:1 is not",
		"containerEnv.KEY is not", "build.args.USER is not", "the variable MSB_X is not", "db:5432 is not", "the port 80 is not")
}

func TestARepositoryOpensNothing(t *testing.T) {
	const hostile = `a"${file("/etc/passwd")}%{ if true }` + "\n}\\"
	top := newRepository(t, map[string]string{
		".npmrc":       "registry=https://me:hunter2@npm.corp.test/hunter2/\n@acme:registry=https://ghcr.io\n//npm.corp.test/:_authToken=hunter2\n",
		"package.json": "{}", "yarn.lock": `"@acme/a@1":`, "pyproject.toml": "[[tool.uv.index]]\nurl = 'https://py.corp.test/simple'\n",
		`${x}"/go.mod`: "module a\ngo 1.24.3\n", `${x}"/go.sum`: "", "line\nbreak/go.sum": "",
		".devcontainer.json": `{"image": "dockerfile:///etc/passwd", "\u001b[2J\n": 1, "containerEnv": {"for": "a\"${file(\"/etc/passwd\")}%{ if true }\n}\\", "a = 1\nb": ""}}`,
		"../outside":         "3.12.1",
	})
	require.NoError(t, os.Symlink("../outside", top+"/.python-version"))
	require.NoError(t, exec.Command("git", "-C", top, "remote", "add", "origin", "https://me:hunter2@git.corp.test/a.git").Run())
	got := runInit(t)
	assert.NotRegexp(t, `corp\.test|ghcr|base =|python-version|lockfile = "yarn`, got.active)
	testenv.RequireAll(t, got.text, `# "npm.corp.test:tcp:443",`, `# "ghcr.io",`, `# "py.corp.test:tcp:443",`, `# "git.corp.test:tcp:443",`, `# yarn = { lockfile = "yarn.lock"`)
	assert.NotRegexp(t, "hunter2|\x1b", got.text+got.said)
	assert.Contains(t, got.said, ".python-version cannot be read (a link leads out of")

	file, diagnostics := hclsyntax.ParseConfig([]byte(testenv.ReadFile(t, "main.tf")), "main.tf", hcl.InitialPos)
	require.Empty(t, diagnostics)
	blocks := file.Body.(*hclsyntax.Body).Blocks
	require.Len(t, blocks, 5)
	env, diagnostics := blocks[4].Body.Attributes["env"].Expr.Value(nil)
	require.Empty(t, diagnostics)
	assert.Equal(t, hostile, env.GetAttr("for").AsString())
	tools, diagnostics := blocks[1].Body.Attributes["tools"].Expr.Value(nil)
	require.Empty(t, diagnostics)
	assert.Equal(t, `${x}"/go.mod`, tools.GetAttr("go").GetAttr("version_file").AsString())
}

func TestADevContainerReadsNothingOutsideItsRepository(t *testing.T) {
	for _, build := range []string{`{"dockerfile": "Dockerfile", "context": "../.."}`, `{"dockerfile": "../../Dockerfile"}`, `{"dockerfile": "Dockerfile", "context": "up"}`, `{"dockerfile": "Dockerfile", "context": "/"}`} {
		top := newRepository(t, map[string]string{".devcontainer/Dockerfile": "FROM debian", "../Dockerfile": "FROM debian", ".devcontainer/devcontainer.json": `{"build": ` + build + "}"})
		require.NoError(t, os.Symlink("../..", top+"/.devcontainer/up"))
		got := runInit(t)
		assert.NotContains(t, got.text, "dockerfile")
		assert.Contains(t, got.said, "must be in the repository")
	}

	// The link comes later, with the agent's work.
	top := newRepository(t, map[string]string{"../Dockerfile": "FROM scratch\nCOPY . /"})
	require.NoError(t, os.Symlink("..", top+"/.devcontainer"))
	testenv.WriteFiles(t, ".", map[string]string{"a.yaml": "base: dockerfile://Dockerfile\ndockerfile: {from: own}\ncontexts: {app: ~/app, own: ~/app/.devcontainer}"})
	assert.Contains(t, runLine(t, "hash -f a.yaml").Stderr, "out of the context app")
}

func TestInitOverwritesNothing(t *testing.T) {
	top := newRepository(t, map[string]string{"web/package.json": "{}"})
	for _, name := range []string{"main.tf", "agent.lock.json"} {
		require.NoError(t, os.Symlink("elsewhere", name))
		assert.Contains(t, runLine(t, "init ~/app --no-lock").Stderr, name+" is already here")
		require.NoError(t, os.Remove(name))
	}
	for line, want := range map[string]string{
		"init ~/app/web": "is inside the checkout " + top, "init ~/absent": "is not a directory", "init ~": "is not a git checkout",
		"init ~/app --conda-forge https://a.test": "--conda-forge=URL",
		"init ~/app --agent claud":                `Did you mean "claude"?`, "init ~/app --name a/b": "name", "init ~/app --conda-forge=ftp://a": "is not a URL",
	} {
		result := runLine(t, line, "--no-lock")
		assert.NotZero(t, result.Status, line)
		assert.Contains(t, result.Stderr, want)
	}
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, entries)

	// A lock that fails leaves the configuration, and says how to go on.
	testenv.WriteFiles(t, ".", map[string]string{"base.tar": string(testenv.Tar(t, map[string]string{"usr/bin/apt-get": ""}))})
	testenv.RequireAll(t, runLine(t, "init ~/app --base rootfs://base.tar").Stderr, "no-builder.sock", "main.tf was written, and no lock")
	assert.FileExists(t, "main.tf")
}

func TestAConfigurationInsideItsRepositoryHasRelativePaths(t *testing.T) {
	t.Chdir(newRepository(t, map[string]string{"sandbox/.keep": ""}) + "/sandbox")
	testenv.RequireAll(t, runInit(t).active, `contexts = { app = ".." }`, `host = ".."`)
}
