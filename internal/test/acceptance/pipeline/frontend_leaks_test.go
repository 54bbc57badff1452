package pipeline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// testFrontendLeaks is a part of TestTheFrontendImage, which makes the image. start is the first lines of a spec.
func testFrontendLeaks(t *testing.T, start, reference string) {
	h := newHost(t)
	testenv.WriteFiles(t, h.Dir, map[string]string{
		"app/.env": "KEY=hunter2", "other/.npmrc": "_authToken=hunter2", "token": "hunter2", ".dockerignore": ".git", "web/package.json": "{}",
		"web/package-lock.json": `{"packages": {"node_modules/a": {"resolved": "https://ci:hunter2@r.test/a.tgz"}}}`,
	})
	shell := func(script string) {
		ended := testenv.Run(t, h.Command("sh", "-ec", script))
		require.Zero(t, ended.Status, ended.Stderr)
	}
	build := func(spec string) testenv.Result {
		h.spec(start + spec)
		return h.buildctl(reference, "--local", "other=other", "--opt", "context:other=local:other", "--secret", "id=token,src=token")
	}
	const copies = `
contexts: {other: other}
build_secrets: {token: {from_file: token}}
steps: [{copy: app, to: /a}, {copy: ., from: other, to: /b}`
	shell("git init -q; git add web; mkdir linked; ln token linked/name")
	ended := build(copies + ", {copy: linked, to: /c}]\nprebake: {web: {package_json: web/package.json, lockfile: web/package-lock.json}}")
	require.Equal(t, 1, ended.Status)
	testenv.RequireAll(t, ended.Stderr, "steps[0].copy: app/.env holds credentials", "steps[1].copy: .npmrc holds credentials",
		`"linked/name" holds the value of the build secret token`, "line 1 of web/package-lock.json has an address with a login")
	require.NotContains(t, ended.Stderr, "hunter2")
	require.Contains(t, h.CLI("hash", "-f", "agent.yaml").Stderr, "app/.env holds credentials")

	shell("git add app/.env; echo '!.npmrc' >other/.dockerignore")
	ended = build(copies + "]")
	require.Zero(t, ended.Status, ended.Stderr)
	require.Equal(t, strings.TrimSpace(h.succeed("hash", "-f", "agent.yaml")), sourceHashOf(t, pulled(t, reference)))
}
