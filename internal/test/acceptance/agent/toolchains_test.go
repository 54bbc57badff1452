package agent_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// installGlobally has each toolchain install a program of the agent's own, with no network.
const installGlobally = `cd "$(mktemp -d)"; mkdir go rust python
(cd go; go mod init by-go; printf 'package main\nimport "fmt"\nfunc main() { fmt.Println("go") }\n' >main.go; go install)
(cd rust; cargo init --quiet --name by-rust; sed -i 's/Hello, world!/rust/' src/main.rs; cargo clippy --quiet; cargo install --quiet --offline --path .)
(cd python; mkdir p-1.dist-info; echo 'def main(): print("python")' >p.py
  printf 'Metadata-Version: 2.1\nName: p\nVersion: 1\n' >p-1.dist-info/METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >p-1.dist-info/WHEEL
  printf '[console_scripts]\nby-python = p:main\n' >p-1.dist-info/entry_points.txt; touch p-1.dist-info/RECORD
  python -m zipfile -c p-1-py3-none-any.whl p.py p-1.dist-info; pip install --quiet --no-index ./*.whl)
by-go; by-rust; by-python`

// fetchWithEach has each client ask for a path of its own name. None gets an answer that it can use.
const fetchWithEach = `cd "$(mktemp -d)"; at=https://registry.test
curl -sS $at/curl
git ls-remote $at/git
node -e "fetch('$at/node').then(r => r.text())"
python -c "import urllib.request; urllib.request.urlopen('$at/python')"
pip download --retries 0 --index-url $at/pip p
uv pip install --target t --default-index $at/uv p
GOPROXY=$at/go GOFLAGS=-mod=mod go mod download a.test/b@v1.0.0
cargo install --index sparse+$at/cargo/ p
true`

func TestTheToolchains(t *testing.T) {
	testenv.OnlyInSoak(t, "they are two gigabytes")
	t.Parallel()
	testenv.OnVMHost(t, func() registered {
		w := testenv.NewWorkspace(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
		w.Env = append(w.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
		reference := build(t, w, fmt.Sprintf(`packages = ["curl", "git"]
  tools = merge({ pnpm = { version = "10.29.3" } }, {
    for name, version in { node = "22.22.3", uv = "0.12.21", go = "1.26.3", python = "3.13.5", rust = "1.96.0" } :
    name => { version = version, source = "conda-forge", mirror = %q }
  })
  env = { GOPROXY = "https://go.test,direct", GOSUMDB = "off", UV_DEFAULT_INDEX = "https://uv.test/simple", npm_config_registry = "https://npm.test", PIP_INDEX_URL = "https://pip.test" }`,
			testenv.CondaChannel(t)))
		require.Equal(t, "go\nrust\npython\n", w.InImage(reference, installGlobally))
		testenv.RequireAll(t, w.CLI("hosts", reference).Stdout, "# go: https://go.test\n", "# uv: https://uv.test\n", "# pip: https://pip.test\n",
			"# npm: https://npm.test\n", "# pnpm: https://npm.test\n", `presets = ["crates"]`)
		return registered{w.Store, reference}
	}, func(t *testing.T, image registered) {
		outside, err := internet.Start()
		require.NoError(t, err)
		defer outside.Close()
		w := newOnVMHost(t, image.Store, "dev")
		w.Write("ca.pem", outside.CA)
		w.Write("main.tf", fmt.Sprintf(`
resource "msb_egress_policy" "test" {
  internal_hosts    = ["registry.test"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  name   = "dev"
  image  = %q
  egress = msb_egress_policy.test.policy
}`, internet.DNS, image.Reference))
		w.Apply()
		// The guest has never seen the test's CA, so a request arrives only if its client trusts msb's.
		output := w.CLI("exec", "dev", "--", "bash", "-c", fetchWithEach).Text()
		var paths string
		for _, request := range outside.Requests() {
			paths += request.Path + "\n"
		}
		for _, client := range []string{"curl", "git", "node", "python", "pip", "uv", "go", "cargo"} {
			assert.Regexp(t, "(?m)^/"+client+"(/|$)", paths, output)
		}
	})
}
