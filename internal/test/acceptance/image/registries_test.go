package image_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestGlobalPackagesAndTheirRegistries(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	const image = `tools = { node = { version = "22.22.3", source = "conda-forge", mirror = %q } }
		npm_global = [%s]
		steps = [
		  { content = "registry=https://npm.corp.test/all/\n@acme:registry=http://me:hunter2@acme.corp.test:8080/\n", to = "~/.npmrc" },
		  { run = "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; echo deb http://archive.ubuntu.com/ubuntu noble main >/etc/apt/sources.list" },
		  { content = "deb http://debs.test/a a a\ndeb https://more.test/a a a\ndeb http://near.test/a a a\n", to = "/etc/apt/sources.list.d/more.list" },
		  { to = "/etc/apt/apt.conf.d/01proxy", content = <<-END
		    Acquire::http::proxy "http://me:hunter2@cache.corp.test:3142";
		    Acquire::http::Proxy::archive.ubuntu.com DIRECT;
		    Acquire::http::Proxy::near.test "http://near.corp.test:3142";
		  END
		  },
		]`
	// esbuild has an install script, and cross-env a dependency with a program of its own.
	m.image(image, testenv.CondaChannel(t), `"esbuild@0.25.0", "cross-env@7.0.3"`)
	m.Apply()
	require.Equal(t, "0.25.0\nb\n", m.inImage(`esbuild --version; cross-env A=b printenv A; test ! -e /usr/local/bin/node-which`))

	hosts := m.CLI("hosts", m.Output("reference"))
	require.Zero(t, hosts.Status, hosts.Stderr)
	require.Equal(t, strings.Join([]string{
		"# apt: http://archive.ubuntu.com", "# apt: http://cache.corp.test:3142", "# apt: http://near.corp.test:3142", "# npm: https://npm.corp.test", "# npm: http://acme.corp.test:8080",
		`presets = ["ubuntu"]`, `allow = ["acme.corp.test:tcp:8080", "cache.corp.test:tcp:3142", "near.corp.test:tcp:3142", "npm.corp.test:tcp:443"]`, "",
	}, "\n"), hosts.Stdout)
	m.Write("policy.tf", "resource \"msb_egress_policy\" \"pasted\" {\n"+hosts.Stdout+"}\n")
	require.Contains(t, m.Run("plan"), `"npm.corp.test:tcp:443"`)
	require.Contains(t, m.CLI("hosts", "missing:1").Stderr, "missing:1")

	m.image(image, testenv.CondaChannel(t), `"cross-env@7.0.3", "esbuild@0.25.0", "left-pad@1.3.0"`)
	testenv.RequireAll(t, m.failApply(), "npm_global: + left-pad@1.3.0", "npm_global[2]: the step", "left-pad has no program to put on PATH")
}
