package image_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// lockWith has the real package managers write the lockfiles of the projects in app, in an image with the given attributes.
func (m *module) lockWith(attributes, script string) {
	m.image(`%s
		steps = [{ copy = "app", to = "." }, { run = %q, user = "agent" }]`, attributes, script)
	m.Apply()
	m.Write("../locked.base64", m.inImage(`find . -name '*lock*' -type f ! -path '*/node_modules/*' | tar -c -T - | base64`))
	m.shell(`base64 -d ../locked.base64 | tar -x -C app`)
}

// withSets is attributes with a set for each lockfile in app, named after its directory, and with a copy of app in the workdir.
func withSets(attributes string, lockfiles ...string) string {
	var sets []string
	for _, lockfile := range lockfiles {
		name, _, _ := strings.Cut(lockfile, "/")
		sets = append(sets, fmt.Sprintf(`%s = { lockfile = %q, from = "app" }`, name, lockfile))
	}
	return attributes + `
		contexts = { app = "app" }
		prebake  = { ` + strings.Join(sets, ", ") + ` }
		steps    = [{ copy = "app", to = "." }]`
}

func conda(t *testing.T, version string) string {
	return fmt.Sprintf(`{ version = %q, source = "conda-forge", mirror = %q }`, version, testenv.CondaChannel(t))
}

func TestEachJavaScriptManagerInstallsOffline(t *testing.T) {
	m := newModule(t)
	needs := func(version string) string { return `{"name": "app", "dependencies": {"ms": "` + version + `"}}` }
	testenv.WriteFiles(t, m.Path("app"), map[string]string{
		"npm/package.json": `{"packageManager": "npm@11.6.2", "dependencies": {"ms": "2.0.0"}}`, "bun/package.json": needs("2.1.0"), "one/package.json": needs("2.1.1"), "two/package.json": needs("2.1.2"),
		"yarn/package.json": `{"private": true, "workspaces": ["w"]}`, "yarn/w/package.json": `{"name": "w", "version": "1.0.0", "dependencies": {"ms": "2.1.3"}}`,
	})
	registry := strings.TrimSpace(m.shell("npm config get registry"))
	tools := func(yarn string) string {
		return fmt.Sprintf(`tools = { node = %s, bun = { version = "1.3.14" }, pnpm = { version = "11.19.0" }, yarn = { version = %q } }`, conda(t, "22.22.3"), yarn)
	}
	m.lockWith(tools("1.22.22"), `(cd npm; npm install); (cd bun; bun install); (cd one; pnpm add --config is-number@7.0.0; pnpm install); (cd two; pnpm install)
		cd yarn; yarn install --registry `+registry)
	m.Write("app/one/pnpm-workspace.yaml", m.inImage("cat one/pnpm-workspace.yaml"))
	m.image("%s", withSets(tools("1.22.22"), "npm/package-lock.json", "bun/bun.lock", "one/pnpm-lock.yaml", "two/pnpm-lock.yaml", "yarn/yarn.lock"))
	m.Apply()
	const try = `export CI=true; try() { (cd $1; shift; "$@" >&2; node -p 'require("ms/package.json").version'); }; `
	require.Equal(t, "11.6.2\n2.0.0\n2.1.0\n2.1.1\n2.1.2\n2.1.3\n", m.inImage(try+`npm --version; try npm npm ci --offline; try bun bun install --frozen-lockfile
		try one pnpm install --frozen-lockfile --offline; try two pnpm install --frozen-lockfile --offline; try yarn yarn install --frozen-lockfile --offline
		find ~ ! -user agent`))
	testenv.RequireAll(t, m.sbom(), "npm ms 2.0.0 MIT /home/agent/.npm/", "npm ms 2.1.0 MIT /home/agent/.bun/", "npm ms 2.1.1 MIT /home/agent/.local/share/pnpm/",
		"npm ms 2.1.2 MIT /home/agent/.local/share/pnpm/", "npm ms 2.1.3 MIT /home/agent/.cache/yarn/", "conda nodejs 22.22.3 MIT /opt/msb/node/")
	m.requireSetsRepeat()

	// A kept home has the index of an earlier image, which lacks these packages.
	require.Equal(t, "2.1.2\n", m.inImage(try+`sqlite3 ~/.local/share/pnpm/store/*/index.db 'DELETE FROM package_index'; rm -r ~/.cache/pnpm
		msb-seed; try two pnpm install --frozen-lockfile --offline`))

	m.Write("app/two/pnpm-lock.yaml", m.Read("app/two/pnpm-lock.yaml")+"\n# edited\n")
	m.Write("app/yarn/package.json", `{"private": true, "workspaces": ["w"], "scripts": {"edited": "true"}}`)
	m.Apply()
	require.True(t, m.ran("prebake two"))
	for _, step := range []string{"prebake one", "prebake npm", "prebake bun", "prebake yarn", "the set one installs"} {
		require.False(t, m.ran(step), step)
	}

	// With no tools.yarn, the project chooses berry.
	m.shell("rm app/yarn/yarn.lock")
	m.Write("app/yarn/package.json", `{"private": true, "workspaces": ["w"], "packageManager": "yarn@4.9.1"}`)
	m.Write("app/yarn/.yarnrc.yml", "nodeLinker: node-modules\nenableGlobalCache: false\n")
	node := "tools = { node = " + conda(t, "22.22.3")
	m.lockWith(node+`, yarn = { version = "4.9.1" } }`, "cd yarn; YARN_NPM_REGISTRY_SERVER="+registry+" yarn install")
	m.image("%s", withSets(node+"}", "yarn/yarn.lock"))
	m.Apply()
	require.Equal(t, "2.1.3\n4.9.1\n", m.inImage(try+`try yarn yarn install --immutable; yarn --version | cut -d- -f1`))
	require.Contains(t, m.sbom(), "npm ms 2.1.3 MIT /home/agent/.yarn/berry/")
	m.requireSetsRepeat()
}

func TestEachJavaScriptManagerTakesTheRegistrysToken(t *testing.T) {
	const token = "marked-npm-token"
	registry, _ := privateRegistry(t, token)
	m := newModule(t)
	m.Env = append(m.Env, "NPM_TOKEN="+token)
	for _, dir := range []string{"npm", "bun", "yarn"} {
		m.Write("app/"+dir+"/package.json", `{"dependencies": {"@acme/own": "1.0.0"}}`)
		m.Write("app/"+dir+"/.npmrc", "@acme:registry="+registry+"/\n")
	}
	m.Write("app/yarn/.yarnrc.yml", "nodeLinker: node-modules\n")
	login := fmt.Sprintf("echo '%s/:_authToken=%s' >~/.npmrc; echo always-auth=true >>~/.npmrc; ", strings.TrimPrefix(registry, "http:"), token)
	private := fmt.Sprintf(`build_secrets = { npm = { from_env = "NPM_TOKEN" } }
		npm = { scopes = { "@acme" = { registry = %q, token_secret = "npm" } } }
		`, registry)
	tools := func(yarn string) string {
		return fmt.Sprintf(`tools = { node = %s, bun = { version = "1.3.14" }, yarn = { version = %q } }`, conda(t, "22.22.3"), yarn)
	}
	m.lockWith(tools("1.22.22"), login+"for manager in npm bun yarn; do (cd $manager; $manager install --ignore-scripts); done")
	m.image("%s", withSets(private+tools("1.22.22"), "npm/package-lock.json", "bun/bun.lock", "yarn/yarn.lock"))
	m.Apply()

	m.shell("rm app/yarn/yarn.lock")
	m.lockWith(tools("4.9.1"), fmt.Sprintf("cd yarn; YARN_NPM_REGISTRY_SERVER=%s YARN_NPM_AUTH_TOKEN=%s YARN_UNSAFE_HTTP_WHITELIST=127.0.0.1 yarn install", registry, token))
	m.image("%s", withSets(private+tools("4.9.1"), "yarn/yarn.lock"))
	m.Apply()
	require.Contains(t, m.inImage("ls ~/.yarn/berry/cache"), "@acme-own-npm-1.0.0")
}

// private serves a directory over TLS, and from lock on only to those who have the token. Go sends no login without TLS.
func (m *module) private(token string) (dir, url string, lock func()) {
	dir = testenv.Dir(m.t)
	var locked atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); locked.Load() && name+":"+password != "robot:"+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	certificates := testenv.Certificates(m.t)
	pair, err := tls.LoadX509KeyPair(certificates+"/cert.pem", certificates+"/key.pem")
	require.NoError(m.t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	m.t.Cleanup(server.Close)
	roots := testenv.ReadFile(m.t, cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt"))
	m.Write("../ca.pem", roots+testenv.ReadFile(m.t, certificates+"/ca.pem"))
	m.Env = append(m.Env, "SSL_CERT_FILE="+m.Path("../ca.pem"), "TOKEN="+token)
	return dir, server.URL, func() { locked.Store(true) }
}

func TestEachPythonManagerInstallsOfflineForTheImagesPython(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs Python, uv and Poetry, which takes minutes")
	const token = "marked-index-token"
	m := newModule(t)
	served, url, lock := m.private(token)
	for _, name := range []string{"compiled", "cpu", "gpu", "tester"} {
		var links string
		for _, tag := range []string{"cp311-cp311", "cp313-cp313"} {
			file, wheel := name+"-1.0-"+tag+"-manylinux_2_17_"+m.shell("printf $(uname -m)")+".whl", wheelOf(t, name, "print('"+name+" "+tag+"')")
			links += fmt.Sprintf(`<a href="/files/%s#sha256=%s">%[1]s</a>`, file, sha256Of(wheel))
			testenv.WriteFiles(t, served, map[string]string{"files/" + file: wheel, "simple/" + name + "/index.html": links})
		}
	}
	const project = "[project]\nname = 'app'\nversion = '1.0'\nrequires-python = '>=3.11'\ndependencies = ['compiled']\n"
	testenv.WriteFiles(t, m.Path("app"), map[string]string{
		"uv/pyproject.toml": project + "optional-dependencies = { cpu = ['cpu'], gpu = ['gpu'], test = ['tester'] }\n" +
			"[tool.uv]\nconflicts = [[{ extra = 'cpu' }, { extra = 'gpu' }]]\nindex = [{ url = '" + url + "/simple', default = true }]\n",
		"poetry/pyproject.toml": project + "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'own'\nurl = '" + url + "/simple'\n",
		"poetry/poetry.toml":    "[virtualenvs]\nin-project = true\n",
		"pip/requirements.txt":  "compiled==1.0\n",
	})
	tools := fmt.Sprintf("tools = { python = %s, uv = %s, poetry = %s }\n", conda(t, "3.13.5"), conda(t, "0.12.21"), conda(t, "2.3.2"))
	m.lockWith(tools, "(cd uv; uv lock); cd poetry; poetry lock")
	lock()
	const login = `build_secrets = { index = { from_env = "TOKEN" } }
		pypi = { index = "%s/simple", username = "robot", token_secret = "index" }`
	m.image("%s", withSets(tools, "uv/uv.lock"))
	testenv.RequireAll(t, m.failApply(), "prebake.uv: the step", "401", "set pypi")
	m.image("%s", withSets(tools+fmt.Sprintf(login, url), "uv/uv.lock", "poetry/poetry.lock", "pip/requirements.txt"))
	m.Apply()
	require.Equal(t, "compiled cp313-cp313\ntester cp313-cp313\ncpu cp313-cp313\ngpu cp313-cp313\ncompiled cp313-cp313\ncompiled cp313-cp313\n", m.inImage(`
		(cd uv; uv sync --offline --extra test --extra cpu; .venv/bin/python -c 'import compiled, tester, cpu'; uv run --offline --extra gpu python -c 'import gpu')
		(cd poetry; poetry install >&2; poetry run python -c 'import compiled')
		python -m venv /tmp/venv; /tmp/venv/bin/pip install --no-index -r pip/requirements.txt >&2; /tmp/venv/bin/python -c 'import compiled'
		grep -rls `+token+` ~ || true`))
	testenv.RequireAll(t, m.sbom(), "pypi tester 1.0 NOASSERTION /home/agent/.cache/uv/", "pypi compiled 1.0 NOASSERTION /home/agent/.cache/pypoetry/",
		"pypi compiled 1.0 NOASSERTION /home/agent/.local/share/wheels/", "pypi poetry 2.3.2 MIT /opt/msb/poetry/")
	m.requireSetsRepeat()
}

func TestGoAndCargoBuildOffline(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs Go and Rust, which takes minutes")
	const token = "marked-proxy-token"
	m := newModule(t)
	proxy, proxyURL, lock := m.private(token)
	const goMod = "module a.test/greeting\n\ngo 1.22.0\n"
	testenv.WriteFiles(t, proxy, map[string]string{
		"a.test/greeting/@v/v1.0.0.info": `{"Version": "v1.0.0"}`, "a.test/greeting/@v/v1.0.0.mod": goMod,
		"a.test/greeting/@v/v1.0.0.zip": zipOf(t, map[string]string{"a.test/greeting@v1.0.0/go.mod": goMod, "a.test/greeting@v1.0.0/a.go": "package greeting\n"}),
	})
	index, indexURL := serveDir(t)
	crate := string(testenv.TarGz(t, map[string]string{"greeting-1.0.0/Cargo.toml": "[package]\nname = 'greeting'\nversion = '1.0.0'\nlicense = 'MIT/Apache-2.0'\n", "greeting-1.0.0/src/lib.rs": `pub const TEXT: &str = "from a crate";`}))
	testenv.WriteFiles(t, index, map[string]string{
		"config.json": `{"dl": "` + indexURL + `/crates"}`, "crates/greeting/1.0.0/download": crate,
		"gr/ee/greeting": `{"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "yanked": false, "cksum": "` + sha256Of(crate) + `"}`,
	})
	testenv.WriteFiles(t, m.Path("app"), map[string]string{
		"go/go.mod": "module a.test/app\n\ngo 1.22.0\n\nrequire a.test/greeting v1.0.0\n", "go/a.go": "package app\n\nimport _ \"a.test/greeting\"\n",
		"rust/.cargo/config.toml": "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+" + indexURL + "/'\n",
		"rust/Cargo.toml":         "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n",
		"rust/crates/app/Cargo.toml": "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\ndefault-run = 'app'\n" +
			"[dependencies]\ngreeting = '1'\n[[test]]\nname = 'whole'\n",
		"rust/crates/app/src/main.rs": `fn main() { println!("{}", greeting::TEXT) }`, "rust/crates/app/tests/whole.rs": "",
	})
	tools := fmt.Sprintf("tools = { go = %s, rust = %s }\n", conda(t, "1.26.3"), conda(t, "1.96.0"))
	m.lockWith(tools, "(cd go; GOSUMDB=off GOPROXY="+proxyURL+" go mod tidy; cp go.sum sum.lock); cd rust; cargo generate-lockfile")
	m.shell("mv app/go/sum.lock app/go/go.sum")
	lock()
	m.image("%s", withSets(tools+fmt.Sprintf(`build_secrets = { proxy = { from_env = "TOKEN" } }
		go = { proxy = %q, username = "robot", token_secret = "proxy" }`, proxyURL), "go/go.sum", "rust/Cargo.lock"))
	m.Apply()
	require.Equal(t, "from a crate\n", m.inImage(`(cd go; go build .); (cd rust; cargo run --locked --quiet); grep -rls `+token+` ~ || true`))
	testenv.RequireAll(t, m.sbom(), "golang a.test/greeting v1.0.0 NOASSERTION /home/agent/go/", "golang stdlib 1.26.3 NOASSERTION /opt/msb/go/go/bin/go\n",
		"cargo greeting 1.0.0 MIT OR Apache-2.0 /home/agent/.cargo/")

	// A version that is published later is no part of the store.
	entry := testenv.ReadFile(t, index+"/gr/ee/greeting")
	testenv.WriteFiles(t, index, map[string]string{"gr/ee/greeting": entry + "\n" + strings.Replace(entry, "1.0.0", "1.0.1", 1)})
	m.requireSetsRepeat()
}

func TestASeededSetFitsTheImagesNode(t *testing.T) {
	m := newModule(t)
	served, url := serveDir(t)
	binding := func(name, node string) {
		publish(t, served, url, name+"-linux", `, "os": ["linux"], "cpu": ["x64", "arm64"], "engines": {"node": "`+node+`"}`, "1.0.0")
		publish(t, served, url, name, `, "optionalDependencies": {"`+name+`-linux": "1.0.0"}`, "1.0.0")
	}
	binding("fits", "20.x")
	binding("newer", ">=22")
	m.Write("web/unbuilt/package.json", `{"name": "unbuilt", "version": "1.0.0"}`)
	m.Write("web/unbuilt/binding.gyp", "{}")
	m.Env = append(m.Env, "npm_config_registry="+url, "npm_config_cache="+testenv.Dir(t))
	m.shell("cd web && npm pack --silent ./unbuilt")
	project := func(dependency string, scripts bool) {
		m.Write("web/package.json", `{"scripts": {"postinstall": "node tools/absent.js"}, "dependencies": {`+dependency+`}}`)
		m.shell("cd web && rm -f package-lock.json && npm install --package-lock-only --ignore-scripts --no-audit --force")
		m.image(`npm = { registry = %q }
			tools   = { node = %s }
			prebake = { web = { package_json = "web/package.json", lockfile = "web/package-lock.json", seed_into = ["."], scripts = %t } }`, url, conda(t, "20.20.2"), scripts)
	}
	for _, scripts := range []bool{false, true} {
		project(`"fits": "1.0.0"`, scripts)
		m.Apply()
		require.Equal(t, "fits-linux@1.0.0\n", m.inImage(`msb-seed; grep -q absent.js package.json; node -p 'require("fits-linux")'`))
	}
	project(`"newer": "1.0.0"`, false)
	testenv.RequireAll(t, m.failApply(), "npm left out node_modules/newer-linux", "wants node >=22, and the image has v20.20.2")
	project(`"unbuilt": "file:unbuilt-1.0.0.tgz"`, false)
	testenv.RequireAll(t, m.failApply(), "node_modules/unbuilt has no compiled addon", "Set scripts = true")
}

func TestASetThatDoesNotInstallOfflineFailsTheBuild(t *testing.T) {
	m := newModule(t)
	served, url := serveDir(t)
	// pip fetches a dependency that is an address at each install, whatever it has.
	testenv.WriteFiles(t, served, map[string]string{
		"far-1.0-py3-none-any.whl": wheelOf(t, "far", ""),
		"simple/near/near-1.0-py3-none-any.whl": zipOf(t, map[string]string{
			"near-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: near\nVersion: 1.0\nRequires-Dist: far @ " + url + "/far-1.0-py3-none-any.whl\n",
			"near-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "near-1.0.dist-info/RECORD": "",
		}),
	})
	m.Write("app/pip/requirements.txt", "near==1.0\n")
	m.image("%s", withSets(fmt.Sprintf("tools = { python = %s }\npypi = { index = \"%s/simple\" }", conda(t, "3.13.5"), url), "pip/requirements.txt"))
	testenv.RequireAll(t, m.Fail("apply", "-auto-approve"), "check that the set pip installs offline", "does not install from its store with the network shut")
	require.Empty(t, m.References())
}
