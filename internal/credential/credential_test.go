package credential

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const pem = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA==\n-----END OPENSSH PRIVATE KEY-----\n"

func TestWhichFilesHoldCredentials(t *testing.T) {
	holds := func(name, content string) bool {
		return IsKey([]byte(content)) || KindOf("/work/app", name).HeldIn([]byte(content))
	}
	for _, file := range [][2]string{
		{".env", "A=b"}, {"web/.env.local", "A=b"}, {".ENV.Production", "A=b"}, {"prod.env", "A=b"}, {".env-old", "# A=b"}, {".env", "\xff\xfeA\x00=\x00b\x00"},
		{".envrc", "export STRIPE_KEY=abc"}, {".netrc", "machine a login b password c"}, {".git-credentials", "https://a:b@c.test"},
		{".npmrc", "//r.test/:_authToken=abc\r\n"}, {".npmrc", "\ufeff_auth = \"YTpi\""}, {".npmrc", "registry=https://me:pw@r.test/"}, {".npmrc", "; //r.test/:_password=abc"},
		{".npmrc", "\xff\xfe_\x00a\x00u\x00t\x00h\x00=\x00a\x00"}, {".npmrc", "# caf\xe9\n_authToken=abc"},
		{".yarnrc", `"//r.test/:_authToken" "abc"`}, {".yarnrc.yml", "npmAuthToken: abc"}, {"bunfig.toml", `a = { token = "abc", url = "https://r.test" }`},
		{".pypirc", "[pypi]\npassword = abc"}, {"pip.conf", "index-url = https://me:pw@r.test/simple"}, {"requirements-dev.txt", "-i https://me:pw@r.test/simple"},
		{"NuGet.Config", `<add key="ClearTextPassword" value="abc" />`}, {".m2/settings.xml", "<password>abc</password>"}, {".bundle/config", `BUNDLE_GEMS__ACME__COM: "a:b"`},
		{".aws/credentials", "aws_secret_access_key = abc"}, {".kube/config", "client-key-data: YQ=="}, {".docker/config.json", `{"auths": {"r.test": {"auth": "YTpi"}}}`},
		{".config/gh/hosts.yml", "oauth_token: abc"}, {"application_default_credentials.json", `{"refresh_token": "abc"}`},
		{".git/config", "url = https://me:pw@h.test/a"}, {".git/modules/a/config", "extraheader = AUTHORIZATION: basic YTpi"}, {".git/logs/HEAD", "clone: from https://me:pw@h.test/a"},
		{"id_ed25519", "x"}, {"deploy", pem}, {"deploy", "\ufeff\r\n" + pem}, {"both.crt", "-----BEGIN CERTIFICATE-----\n" + pem}, {"tls.key", "# ours\n" + pem},
		{"a.txt", "PuTTY-User-Key-File-3: ssh-ed25519"}, {"keys.txt", "# created: now\nAGE-SECRET-KEY-1A"}, {"a.p12", "\x30\x82\x00"}, {"config/master.key", "0f"},
		{".streamlit/secrets.toml", `api_key = "abc"`}, {".claude/settings.local.json", `{"env": {"ANTHROPIC_API_KEY": "abc"}}`}, {"opencode.json", `{"apiKey": "abc"}`},
		{"acme-1f.json", `{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\n"}`},
	} {
		assert.True(t, holds(file[0], file[1]), "%q", file)
	}
	for _, file := range [][2]string{
		{".env", " \r\n"}, {".env.example", "A=b"}, {".env.local.sample", "A=b"}, {"example.env", "A=b"}, {".env.dist", "A=b"}, {".environment", "A=b"}, {"env.py", "A=b"},
		{".envrc", "use flake\nexport A_TOKEN=$(pass a)"}, {".npmrc", "legacy-peer-deps=true\nalways-auth=true\n# Put the token in your own file."},
		{".npmrc", "//r.test/:_authToken=${NPM_TOKEN}"}, {".npmrc", "_authToken=\nfund=false"}, {".yarnrc.yml", `npmAuthToken: "${TOKEN:-}"`},
		{"NuGet.Config", `<add key="ClearTextPassword" value="%TOKEN%" />`}, {".docker/config.json", `{"auths": {"r.test": {}}, "credsStore": "desktop"}`},
		{".git/config", "url = git@h.test:a/b\nurl = https://jane@bitbucket.org/a"}, {"config", "password = abc"}, {"config.json", `{"token": "abc"}`},
		{"opencode.json", `{"apiKey": "{env:KEY}"}`}, {"ca.pem", "-----BEGIN CERTIFICATE-----\n"}, {"id_rsa.pub", "ssh-rsa AAAA"}, {"keys.go", "const key = `" + pem + "`"}, {"package.json", `{"scripts": {"token": "a"}}`},
	} {
		assert.False(t, holds(file[0], file[1]), "%q", file)
	}
	assert.Equal(t, Settings, KindOf("/home/me/.kube", "config"), "the context itself may be the directory")
	assert.True(t, InPackage("web/node_modules/a/test/key.pem"))
	assert.False(t, InPackage("web/node_modules/.package-lock.json"))
}

func TestWhichFilesAreLockfiles(t *testing.T) {
	for name := range strings.FieldsSeq(`package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lockb uv.lock tool.py.lock pylock.toml pylock.dev.toml Pipfile.lock
		conda-lock.yml Cargo.lock gems.locked flake.lock Chart.lock packages.lock.json gradle.lockfile Package.resolved
		node_modules/.package-lock.json node_modules/.yarn-integrity node_modules/.pnpm/lock.yaml`) {
		assert.Equal(t, Lockfile, KindOf("/app", name), name)
		assert.False(t, InPackage(name), name)
	}
	for _, name := range []string{"block.json", "lock.go", "clock.yaml"} {
		assert.Equal(t, Ordinary, KindOf("/app", name), name)
	}
}

func TestWhichAddressesHaveALogin(t *testing.T) {
	for _, line := range []string{
		`"resolved": "http://ci:pw@127.0.0.1:80/a.tgz"`, `"resolved": "git+https://ghp_0123@github.com/a/b.git#1f"`, `HTTPS://abcdefghijklmnopqrstuvwxyz@r.test`,
		`resolution: {tarball: https://:pw@r.test/a.tgz}`, `source = { registry = "https://__token__:p%40w@r.test/simple" }`, `"url": "https:\/\/me:pw@r.test\/a"`,
		`resolution: "a@npm:1::__archiveUrl=https%3A%2F%2Fme%3Apw%40r.test%2Fa.tgz"`, `url = "https://r.test/a.whl?v=1&private_token=abc"`, `git+ssh://me:pw@h.test/a`,
		`https://0123abcd:x-oauth-basic@github.com/a`, `https://me:p@ss@r.test/`,
		`https://conda.r.test/t/ac-01234567-89ab-cdef-0123-456789abcdef/acme/noarch/a.conda`, `https://packagecloud.io/priv/0123abcd/acme/a/npm/`,
		`https://npm-proxy.fury.io/0123456789abcdefGHIJ/acme/a`, `https://dl.cloudsmith.io/0123456789abcdef/acme/a/python/simple/`,
	} {
		assert.Equal(t, 2, LoginLine([]byte("https://r.test/a\r\n"+line+"\n")), line)
	}
	for _, line := range []string{
		`https://r.test/@acme/a/-/a-1.tgz`, `git+ssh://git@github.com/a/b.git`, `ssh://build42@h.test/a`, `https://jane@bitbucket.org/a`, `https://${TOKEN}@h.test/a`,
		`https://me:${PASSWORD}@r.test`, `https://$TOKEN:x-oauth-basic@h.test`, `https://r.test:8443?mail=a@b.test`, `"https://a.test","me@b.test"`, `https://r.test/a?token=${T}`, `://`,
		`https://r.test/t/-/t-1.tgz`, `https://packagecloud.io/priv/${TOKEN}/acme/a`, `https://npm-proxy.fury.io/acme/JSONStream/-/a.tgz`, `https://dl.cloudsmith.io/public/acme/a/`,
	} {
		assert.Zero(t, LoginLine([]byte(line)), line)
	}
	assert.Equal(t, 1, LoginLine([]byte("\xff\xfe"+strings.Join(strings.Split("http://a:b@c", ""), "\x00")+"\x00")))

	const scripts = "{\"scripts\": {\n\"dev\": \"curl http://admin:admin@localhost\"\n}"
	assert.Zero(t, DependencyLoginLine([]byte(scripts+"}")))
	assert.Zero(t, DependencyLoginLine([]byte("# as in https://user:password@r.test")))
	assert.Equal(t, 4, DependencyLoginLine([]byte(scripts+",\n\"overrides\": {\"a\": \"https://me:pw@r.test/a.tgz\"}}")))
}
