package image_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheAgentImage(t *testing.T) {
	m := newModule(t)
	// The ready spec, with node and uv from a source that a closed network can have too.
	const image = `spec_file = %q
		tools = {
		  node   = { version = "22.22.3", source = "conda-forge", mirror = %[2]q }
		  uv     = { version = "0.12.21", source = "conda-forge", mirror = %[2]q }
		  pnpm   = { version = %q }
		  bun    = { version = "1.3.14" }
		  docker = {}
		}
		steps = [{ run = "cd $(mktemp -d) && echo '{\"name\":\"by-root\",\"version\":\"1.0.0\",\"bin\":\"x\"}' >package.json && printf '#!/bin/sh\\necho by root' >x && npm install --global ./$(npm pack --silent) && pnpm install" }]`
	ready := filepath.Join(testenv.Root(), "images", "agent.yaml")
	m.image(image, ready, testenv.CondaChannel(t), "10.29.3")
	m.Apply()
	require.Equal(t, strings.Join([]string{"v22.22.3", "10.29.3", "1.3.14", "0.12.21", "1.18.33", "agent docker", "by root", "npm", "pnpm", "bun", "clean", ""}, "\n"), m.inImage(`
		node --version; pnpm --version; bun --version; uv --version | cut -d' ' -f2; opencode --version
		id -Gn; by-root
		for program in dockerd gcc jq python3 rg unzip curl; do $program --version >/dev/null 2>&1 || $program -v >&2; done
		find /home/agent ! -user agent
		ls /usr/lib/python3/dist-packages/compose/cli/__pycache__/docker_client.*.pyc >&2
		for manager in npm pnpm bun; do
		  cd "$(mktemp -d)"
		  echo "{\"name\":\"with-$manager\",\"version\":\"1.0.0\",\"bin\":{\"with-$manager\":\"x\"}}" >package.json
		  printf '#!/bin/sh\necho %s' $manager >x
		  $manager add --global "$PWD/$(npm pack --silent)" >&2
		  with-$manager
		done
		sudo git init -q /srv/theirs && git -C /srv/theirs status --short && echo clean`))

	m.image(image, ready, testenv.CondaChannel(t), "12.30.1")
	require.Contains(t, m.Apply(), "tools.pnpm changed")
	require.True(t, m.ran("install pnpm 12.30.1"))
	for _, step := range []string{"install node", "install bun", "install uv", "install docker", "install opencode", "prebake @opencode-ai", "install packages"} {
		require.False(t, m.ran(step), step)
	}
	require.Contains(t, m.buildLog(), " 12.30.1\n", "the last step prints each tool's version")
}

// The upstream sites are out of a closed network's reach, so this mirror has their layout and scripts for programs.
func TestToolsFromUpstream(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	prints := func(text string) string { return "#!/bin/sh\necho " + text + "\n" }
	nodeName := "node-v22.12.0-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + ".tar.gz"
	uvName := "uv-" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-unknown-linux-gnu.tar.gz"
	node := string(testenv.TarGz(t, map[string]string{"n/bin/node": prints("node"), "n/bin/npm": prints("npm"), "n/bin/npx": prints("npx")}))
	uv := string(testenv.TarGz(t, map[string]string{"u/uv": prints("uv"), "u/uvx": prints("uvx")}))
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-unknown-linux-gnu"
	goName, pythonName, rustName := "go1.26.3.linux-"+runtime.GOARCH+".tar.gz", "cpython-3.13.5+20250723-"+machine+"-install_only_stripped.tar.gz", "rust-1.96.0-"+machine
	golang := string(testenv.TarGz(t, map[string]string{"go/bin/go": prints("go; test $1 = version"), "go/bin/gofmt": prints("gofmt")}))
	python := string(testenv.TarGz(t, map[string]string{"python/bin/python3": prints("python"), "python/bin/python3.13": prints("3.13"), "python/bin/pip3": prints("pip")}))
	components := map[string]string{rustName + "/rust-docs/share/doc/rustc/index.html": "", rustName + "/rust-std-" + machine + "/lib/rustlib/std": ""}
	for _, program := range strings.Fields("rustc/bin/rustc rustc/bin/rustdoc cargo/bin/cargo rustfmt-preview/bin/rustfmt rustfmt-preview/bin/cargo-fmt clippy-preview/bin/cargo-clippy clippy-preview/bin/clippy-driver") {
		components[rustName+"/"+program] = prints(path.Base(program))
	}
	m.Write("../rust.tar", string(testenv.Tar(t, components)))
	rust := m.shell("xz -c ../rust.tar")
	server := m.serveFiles(map[string]string{
		goName: golang, goName + ".sha256": sha256Of(golang),
		"20250723/" + pythonName: python, "20250723/SHA256SUMS": sha256Of(python) + "  " + pythonName + "\n",
		rustName + ".tar.xz": rust, rustName + ".tar.xz.sha256": sha256Of(rust) + "  " + rustName + ".tar.xz\n",
		"v22.12.0/" + nodeName: node, "v22.12.0/SHASUMS256.txt": sha256Of("") + "  other.tar.gz\n" + sha256Of(node) + "  " + nodeName + "\n",
		"0.5.0/" + uvName: uv, "0.5.0/" + uvName + ".sha256": sha256Of(uv) + " *" + uvName + "\n",
		"0.6.0/" + uvName: uv + "tampered", "0.6.0/" + uvName + ".sha256": sha256Of(uv) + " *" + uvName + "\n",
	})
	// GitHub sends a download on to an address with a signature, which must arrive as it was written.
	const signed = "?sig=a%2Fb%2B%3D&name=attachment%3B%20filename%3Da+b"
	files := server
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" {
			http.Redirect(w, r, r.URL.EscapedPath()+signed, http.StatusFound)
		} else if assert.Equal(t, signed[1:], r.URL.RawQuery) {
			files.Config.Handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	const tools = `tools = { node = { version = %q, mirror = %[2]q, sha256 = %s }, uv = { version = %q, mirror = %[2]q },
		go = { version = "1.26.3", mirror = %[2]q }, python = { version = "3.13.5", mirror = %[2]q }, rust = { version = "1.96.0", mirror = %[2]q } }`
	m.image(tools, "22.12.0", server.URL, "null", "0.5.0")
	m.Apply()
	require.Equal(t, "node\nnpx\nuvx\ngofmt\npython\npip\ncargo-clippy\nbin\nlib\n", m.inImage("node; npx; uvx; gofmt; python; pip; cargo-clippy; ls /opt/msb/rust"))

	m.image(tools, "22.12.0", server.URL, "null", "0.6.0")
	testenv.RequireAll(t, m.failApply(), "tools.uv: the step", "and "+sha256Of(uv)+" was expected")
	m.image(tools, "22.12.0", server.URL, `"`+sha256Of("other")+`"`, "0.5.0")
	testenv.RequireAll(t, m.failApply(), "tools.node: the step", "check sha256 and the mirror")
	m.image(tools, "22.99.0", server.URL, "null", "0.5.0")
	testenv.RequireAll(t, m.failApply(), "tools.node: the step", "check that the version exists")
}

// privateRegistry serves version 1.0.0 of any package to those who have the token, and returns its lockfile entry.
func privateRegistry(t *testing.T, token string) (url string, locked func(name string) string) {
	tarball := func(name string) []byte {
		return testenv.TarGz(t, map[string]string{"package/package.json": fmt.Sprintf(
			`{"name": %q, "version": "1.0.0", "scripts": {"postinstall": "env >script-ran"}}`, name)})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Path[1:]
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case path.Base(name) == "package.tgz":
			_, _ = w.Write(tarball(path.Dir(name)))
		default:
			_, _ = fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "hasInstallScript": true,
				"dist": {"tarball": "http://%s/%[1]s/package.tgz", "integrity": %[3]q}}}}`, name, r.Host, integrityOf(tarball(name)))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func(name string) string {
		return fmt.Sprintf(`"node_modules/%s": {"version": "1.0.0", "resolved": "%s/%[1]s/package.tgz", "integrity": %[3]q}`, name, server.URL, integrityOf(tarball(name)))
	}
}

func TestPrebakeFromAPrivateRegistry(t *testing.T) {
	const token = "marked-npm-token"
	registry, locked := privateRegistry(t, token)
	m := newModule(t)
	m.Env = append(m.Env, "NPM_TOKEN="+token)
	m.Write("app/package.json", "\ufeff"+`{"dependencies": {"@acme/locked": "^1"}}`)
	m.Write("app/package-lock.json", `{"lockfileVersion": 3, "packages": {"": {"dependencies": {"@acme/locked": "^1"}}, `+locked("@acme/locked")+`}}`)
	const image = `packages = [%s]
		build_secrets = { npm = { from_env = "NPM_TOKEN" } }
		npm     = { scopes = { "@acme" = { registry = %q, token_secret = "npm" } } }
		prebake = {
		  exact = { dependencies = { "@acme/exact" = %q }, seed_into = ["~/exact"] }
		  app   = { package_json = "app/package.json", lockfile = %s, seed_into = ["."] }
		}`
	const lockfile = `"app/package-lock.json"`
	m.image(image, ``, registry, "1.0.0", lockfile)
	m.Apply()
	require.Equal(t, "package.json\npackage.json\n", m.inImage(`
		ls ~/exact/node_modules/@acme/exact/; msb-seed >&2; ls node_modules/@acme/locked/
		sudo grep -rls `+token+` /opt /home /root /etc /tmp || true`))

	m.image(image, `"jq"`, registry, "1.0.0", lockfile)
	m.Apply()
	require.False(t, m.ran("prebake exact") || m.ran("prebake app"), "a new package redoes no prebake")

	m.image(image, ``, registry, "latest", "null")
	testenv.RequireAll(t, m.Fail("plan"), `the version "latest" of @acme/exact floats`, `prebake.app.package_json: the version "^1" of @acme/locked floats`)
	m.image(image, ``, registry, "2.0.0", lockfile)
	testenv.RequireAll(t, m.failApply(), "prebake.exact: the step", "No matching version found for @acme/exact@2.0.0")
	m.Write("app/package.json", `{"dependencies": {"@acme/locked": "^2"}}`)
	require.Contains(t, m.Fail("plan"), "prebake.app.lockfile: does not match package.json")

	m.image(`build_secrets = { npm = { from_env = "NPM_TOKEN" } }
		npm     = { registry = %q, token_secret = "npm" }
		tools   = { node = { version = "22.22.3", source = "conda-forge", mirror = %q } }
		prebake = { built = { dependencies = { native = "1.0.0" }, scripts = true } }`, registry, testenv.CondaChannel(t))
	m.Apply()
	ran := m.inImage(`cat /opt/msb/prebake/built/node_modules/native/script-ran`)
	require.Contains(t, ran, "node/v22.22.3", "scripts run on the image's node")
	require.NotContains(t, ran, token)
}

func TestBuildSecretsArriveAndStayOut(t *testing.T) {
	t.Parallel()
	const mark = "marked-build-secret"
	m := newModule(t)
	rotate := func(suffix string) {
		m.Env = append(m.Env, "FROM_ENV="+mark+"-env"+suffix, "TF_VAR_token="+mark+"-wo"+suffix)
		m.Write("src/token", mark+"-file"+suffix+"\r\n")
	}
	m.Write("variables.tf", `variable "token" { ephemeral = true }`)
	m.Env = append(m.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+m.Path("trace.log"))
	const image = `build_secrets    = { env = { from_env = "FROM_ENV" }, file = { from_file = "src/token" } }
		build_secrets_wo = { wo = var.token }
		steps = [
		  { copy = "src", to = "/src" },
		  { run = %q, secrets = ["env", "file"], secret_env = { TOKEN = "wo" }, user = "agent" },
		]`
	const all = `echo "$(cat /run/secrets/env)|$(cat /run/secrets/file)|$TOKEN"`
	rotate("")
	m.image(image, all+" | sha256sum >sum")
	m.Run("plan", "-out=saved")
	seen := m.Run("apply", "saved")
	require.Equal(t, sha256Of(mark+"-env|"+mark+"-file|"+mark+"-wo\n")+"  -\n", m.inImage(`cat sum; ls -A /src; ls /run/secrets 2>/dev/null || true`))

	seen += fmt.Sprint(m.Store.Config(t, m.Output("reference")))
	rotate("-rotated")
	m.RequireEmptyPlan()

	// Only the layer of the first step has the file. BuildKit then has that layer cached, with the earlier value.
	reference := m.Output("reference")
	m.image(strings.Replace(image, `user = "agent" },`, `user = "agent" }, { run = "rm ~agent/.npmrc" },`, 1), `echo "_authToken=$TOKEN" >~/.npmrc`)
	for _, suffix := range []string{"", "-rotated"} {
		rotate(suffix)
		refusal := m.failApply()
		require.Contains(t, refusal, `"/home/agent/.npmrc" in the image holds the value of the build secret wo`)
		require.NotContains(t, refusal, mark)
	}
	require.Equal(t, []string{reference}, m.References())

	m.image(image, all+`; printf %s "$${TOKEN:0:9}"; sleep 0.5; echo "$${TOKEN:9}"; exit 1`)
	failure := m.failApply()
	require.Contains(t, failure, "***|***|*** ***")
	require.NotContains(t, seen+failure+m.Try("show", "-json", "saved").Stdout, mark)
	for _, dir := range []string{filepath.Dir(m.Dir), filepath.Join(m.Store.Home, "terraform")} {
		require.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(name); name != m.Path("src/token") {
				require.False(t, strings.Contains(string(data), mark), name)
			}
			return err
		}))
	}

	m.Env = append(m.Env, "FROM_ENV=")
	require.Contains(t, m.failApply(), "build_secrets.env.from_env: this variable is empty or not set")
}
