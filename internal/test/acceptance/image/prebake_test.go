package image_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// serveDir serves a new directory over HTTP.
func serveDir(t *testing.T) (dir, url string) {
	dir = testenv.Dir(t)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return dir, server.URL
}

// shell runs a script on this machine, in the module's directory.
func (m *module) shell(script string) string {
	m.t.Helper()
	ended := testenv.Run(m.t, m.Command("sh", "-ec", script))
	require.Zero(m.t, ended.Status, ended.Stdout+ended.Stderr)
	return ended.Stdout
}

func npmArchive(t *testing.T, name, version, more string) string {
	return string(testenv.TarGz(t, map[string]string{
		"package/package.json": fmt.Sprintf(`{"name": %q, "version": %q%s}`, name, version, more), "package/index.js": fmt.Sprintf("module.exports = '%s@%s'\n", name, version),
	}))
}

// publish puts versions of a package into a registry of files, and returns the integrity of the last.
func publish(t *testing.T, dir, url, name, more string, versions ...string) (integrity string) {
	var listed []string
	for _, version := range versions {
		archive, file := npmArchive(t, name, version, more), fmt.Sprintf("archives/%s-%s.tgz", name, version)
		integrity = integrityOf(archive)
		listed = append(listed, fmt.Sprintf(`%q: {"name": %q, "version": %[1]q%[3]s, "dist": {"tarball": "%s/%s", "integrity": %q}}`, version, name, more, url, file, integrity))
		testenv.WriteFiles(t, dir, map[string]string{file: archive})
	}
	testenv.WriteFiles(t, dir, map[string]string{name: fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": %q}, "versions": {%s}}`, name, versions[len(versions)-1], strings.Join(listed, ","))})
	return integrity
}

func TestPrebakeOfAWholeNpmProject(t *testing.T) {
	const token = "marked-npm-token"
	m := newModule(t)
	served, url := serveDir(t)
	publish(t, served, url, "left", "", "1.0.0", "2.0.0")
	publish(t, served, url, "only-b", "", "1.0.0")
	publish(t, served, url, "plugin", `, "peerDependencies": {"left": "1.0.0"}`, "1.0.0")
	testenv.WriteFiles(t, m.Dir, map[string]string{
		"repo/app/package.json": fmt.Sprintf(`{"name": "app", "workspaces": ["packages/*"], "dependencies": {
			"left": "^2", "plugin": "^1", "lib": "file:../lib", "packed": "file:packed.tgz", "cloned": "git+%s/cloned.git"}}`, url),
		"repo/app/.npmrc":                  "legacy-peer-deps=true\n//registry.test/:_authToken=" + token + "\n",
		"repo/app/packed.tgz":              npmArchive(t, "packed", "1.0.0", ""),
		"repo/app/packages/a/package.json": `{"name": "a", "version": "1.0.0", "bin": "cli.js", "dependencies": {"left": "^1"}, "scripts": {"prepare": "false", "postinstall": "false"}}`,
		"repo/app/packages/a/index.js":     "module.exports = require('left')",
		"repo/app/packages/b/package.json": `{"name": "b", "version": "1.0.0", "dependencies": {"a": "*", "only-b": "^1"}}`,
		"repo/lib/package.json":            `{"name": "lib", "version": "1.0.0"}`,
		"repo/lib/index.js":                "module.exports = 'lib'",
		"../cloned/package.json":           `{"name": "cloned", "version": "1.0.0", "scripts": {"prepare": "env >prepared"}}`,
		"../cloned/index.js":               "module.exports = 'cloned'",
	})
	m.Env = append(m.Env, "NPM_TOKEN="+token, "SERVED="+served, "npm_config_registry="+url, "npm_config_cache="+testenv.Dir(t))
	commit := strings.TrimSpace(m.shell(`cd ../cloned && git init -q && git add . && git -c user.name=Test -c user.email=test@example.test commit -qm First
		git clone -q --bare . "$SERVED/cloned.git" && git -C "$SERVED/cloned.git" update-server-info && git rev-parse HEAD`))
	m.shell(`cd repo/app && cp packages/a/package.json ../a.json && sed -i 's/"false"/"true"/g' packages/a/package.json
		npm install --package-lock-only --ignore-scripts --no-audit --no-update-notifier --install-links=false && mv ../a.json packages/a/package.json`)
	m.image(`context = "repo"
		build_secrets = { npm = { from_env = "NPM_TOKEN" } }
		npm     = { registry = %q, token_secret = "npm" }
		tools   = { node = { version = "22.22.3", source = "conda-forge", mirror = %q } }
		prebake = {
		  app   = { package_json = "app/package.json", lockfile = "app/package-lock.json", seed_into = ["."] }
		  built = { dependencies = { cloned = "git+%[1]s/cloned.git#%[3]s" }, scripts = true }
		}
		steps = [{ copy = "app", to = ".", exclude = [".npmrc"] }]`, url, testenv.CondaChannel(t), commit)
	applied := m.Apply()
	require.Equal(t, "left@2.0.0 left@1.0.0 only-b@1.0.0 plugin@1.0.0 lib packed@1.0.0 cloned\n../a/cli.js\n", m.inImage(`msb-seed
		node -p '["left", "a", "only-b", "plugin", "lib", "packed", "cloned"].map(require).join(" ")'
		readlink node_modules/.bin/a
		test ! -e node_modules/cloned/prepared && grep -q node/v22 /opt/msb/prebake/built/node_modules/cloned/prepared || echo the wrong scripts ran
		sudo grep -rls `+token+` /opt/msb/prebake /home /root /etc /tmp || true`))
	require.Contains(t, applied, "the prepare script of cloned did not run for the set app")

	m.Write("repo/app/.npmrc", "# Another token.\n//registry.test/:_authToken=other\nlegacy-peer-deps = true\n")
	m.RequireEmptyPlan()
	m.Write("repo/app/packages/a/index.js", "edited")
	m.Apply()
	require.False(t, m.ran("prebake app"), "an edit to a workspace's source reinstalls nothing")

	m.Write("repo/app/.npmrc", "")
	failure := m.failApply()
	testenv.RequireAll(t, failure, "app/.npmrc removed", "prebake.app: the step", "ERESOLVE", "such as --legacy-peer-deps")
	m.Write("repo/app/.npmrc", "legacy-peer-deps=true")
	m.Write("repo/app/package-lock.json", strings.Replace(m.Read("repo/app/package-lock.json"), `"node_modules/only-b"`, `"node_modules/other"`, 1))
	failure = m.failApply()
	require.Contains(t, failure, "Missing: only-b@1.0.0 from lock file")
	require.NotContains(t, failure, "Usage:")
}

func zipOf(t *testing.T, files map[string]string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		file, err := archive.Create(name)
		require.NoError(t, err)
		_, err = file.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.String()
}

func wheelOf(t *testing.T, name, code string) string {
	info := name + "-1.0.dist-info/"
	return zipOf(t, map[string]string{
		name + ".py": code, info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n",
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", info + "RECORD": "",
	})
}

// writeStoreProjects writes a project of pnpm, of uv and of Go, whose packages are served at url.
func (m *module) writeStoreProjects(served, url string) {
	t := m.t
	integrity := publish(t, served, url, "@acme/left", "", "1.0.0")
	wheel := wheelOf(t, "greeting", "text = 'from a wheel'")
	// It builds the project by handing over the wheel that lies in it.
	backend := wheelOf(t, "backend", "import shutil, os\ndef build_editable(to, *_, **__): return os.path.basename(shutil.copy('app-1.0-py3-none-any.whl', to))\n")
	const goMod = "module a.test/greeting\n\ngo 1.22.0\n"
	testenv.WriteFiles(t, served, map[string]string{
		"wheels/greeting-1.0-py3-none-any.whl": wheel, "wheels/backend-1.0-py3-none-any.whl": backend,
		"simple/backend/index.html":      `<a href="` + url + `/wheels/backend-1.0-py3-none-any.whl">backend-1.0-py3-none-any.whl</a>`,
		"a.test/greeting/@v/v1.0.0.info": `{"Version": "v1.0.0"}`, "a.test/greeting/@v/v1.0.0.mod": goMod,
		"a.test/greeting/@v/v1.0.0.zip": zipOf(t, map[string]string{"a.test/greeting@v1.0.0/go.mod": goMod, "a.test/greeting@v1.0.0/a.go": "package greeting\n"}),
		"a.test/unused/@v/v1.0.0.info":  `{"Version": "v1.0.0"}`, "a.test/unused/@v/v1.0.0.mod": "module a.test/unused\n",
	})
	testenv.WriteFiles(t, m.Dir, map[string]string{
		"js/package.json": `{"private": true}`, "js/pnpm-workspace.yaml": "packages: [web]\n", "js/web/package.json": `{"dependencies": {"@acme/left": "^1"}}`,
		"js/pnpm-lock.yaml": fmt.Sprintf(`lockfileVersion: '9.0'
settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}
importers:
  .: {}
  web:
    dependencies:
      '@acme/left': {specifier: ^1, version: 1.0.0}
packages:
  '@acme/left@1.0.0':
    resolution: {integrity: %s, tarball: '%s/archives/@acme/left-1.0.0.tgz'}
snapshots:
  '@acme/left@1.0.0': {}
`, integrity, url),
		"py/app-1.0-py3-none-any.whl": wheelOf(t, "app", "from greeting import text"),
		"py/pyproject.toml": `[project]
name = "app"
version = "1.0"
requires-python = ">=3.9"
dependencies = ["greeting"]
[build-system]
requires = ["backend"]
build-backend = "backend"
[[tool.uv.index]]
default = true
url = "` + url + `/simple"
`,
		"py/uv.lock": fmt.Sprintf(`version = 1
requires-python = ">=3.9"
[[package]]
name = "app"
version = "1.0"
source = { editable = "." }
dependencies = [{ name = "greeting" }]
[package.metadata]
requires-dist = [{ name = "greeting" }]
[[package]]
name = "greeting"
version = "1.0"
source = { registry = "%s/simple" }
wheels = [{ url = "%[1]s/wheels/greeting-1.0-py3-none-any.whl", hash = "sha256:%s" }]
`, url, sha256Of(wheel)),
		"go/go.mod":  "module a.test/app\n\ngo 1.22.0\n\nrequire (\n\ta.test/greeting v1.0.0\n\ta.test/unused v1.0.0\n)\n",
		"go/main.go": "package app\n\nimport _ \"a.test/greeting\"\n",
	})
	m.Env = append(m.Env, "GOFLAGS=-modcacherw", "GOSUMDB=off", "GOPROXY="+url, "GOMODCACHE="+testenv.Dir(t))
	m.shell(`cd go && go list -mod=mod -m all && go list -mod=mod -deps .`)
}

func TestPrebakedStoresInstallWithTheNetworkShut(t *testing.T) {
	m := newModule(t)
	served, url := serveDir(t)
	m.writeStoreProjects(served, url)
	const image = `tools = {
		  node = { version = "22.22.3", source = "conda-forge", mirror = %[1]q }
		  uv   = { version = "0.12.21", source = "conda-forge", mirror = %[1]q }
		  pnpm = { version = %q }
		}
		npm     = { scopes = { "@acme" = { registry = %q } } }
		env     = { GOPROXY = %[3]q }
		prebake = { js = { lockfile = "js/pnpm-lock.yaml" }, py = { lockfile = "py/uv.lock" }, go = { lockfile = "go/go.sum" } }
		steps   = [{ copy = "js", to = "js" }, { copy = "py", to = "py" }]`
	// /dev/shm is another file system, as a mounted project is.
	withPNPM := func(flags string) string {
		return `cp -R js /dev/shm && (cd /dev/shm/js && pnpm install --frozen-lockfile --offline ` + flags + ` >&2 && cd web && node -p 'require("@acme/left")')` + "\n"
	}
	m.image(image, testenv.CondaChannel(t), "10.29.3", url)
	m.Apply()
	printed := strings.SplitN(m.inImage(withPNPM("")+`(cd py && uv sync --offline && .venv/bin/python -c 'import app; print(app.text)')
		find ~ ! -user agent; tar -cz -C "$GOMODCACHE" . | base64`), "\n", 3)
	require.Equal(t, []string{"@acme/left@1.0.0", "from a wheel"}, printed[:2])

	require.Contains(t, m.sbom(), "npm @acme/left 1.0.0 NOASSERTION /home/agent/.local/share/pnpm/")
	m.requireSetsRepeat()

	// This machine's Go stands in for the image's, which would take longer to install than all the rest.
	m.Write("../modules.base64", printed[2])
	m.Env = append(m.Env, "GOPROXY=off", "GOMODCACHE="+testenv.Dir(t))
	m.shell(`base64 -d ../modules.base64 | tar -xz -C "$GOMODCACHE" && cd go && go list -m all && go build .`)

	testenv.WriteFiles(t, m.Dir, map[string]string{"js/web/index.js": "", "py/app.py": "", "go/other.go": ""})
	m.Apply()
	require.False(t, m.ran("prebake js") || m.ran("prebake py") || m.ran("prebake go"), "an edit to a source fetches nothing")

	if testenv.Soak() {
		m.image(image, testenv.CondaChannel(t), "12.30.1", url)
		m.Apply()
		// This version checks the lockfile against what it has cached of the registry that it is set to.
		require.Equal(t, "@acme/left@1.0.0\n", m.inImage("echo @acme:registry="+url+"/ >~/.npmrc\n"+withPNPM("")))
		require.Equal(t, "@acme/left@1.0.0\n", m.inImage(withPNPM("--trust-lockfile")))
	}

	m.Write("go/go.sum", m.Read("go/go.sum")+"a.test/absent v1.0.0 h1:AAAA=\n")
	testenv.RequireAll(t, m.failApply(), "prebake.go: the step", "404", "set go.proxy")
}
