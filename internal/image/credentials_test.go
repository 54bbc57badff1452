package image

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const onBase = "base: rootfs://base.tar\n"

// refusal is why a first plan of the spec fails, or empty.
func (h *checkout) refusal(spec string) string {
	h.write("spec.yaml", spec)
	if _, err := h.Diff(h.t.Context(), h.source(), State{}, Desired{Name: "agent"}); err != nil {
		return err.Error()
	}
	return ""
}

func (h *checkout) run(script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = h.dir
	ended := testenv.Run(h.t, cmd)
	require.Zero(h.t, ended.Status, ended.Stderr)
}

func TestCredentialsAreRefusedUnlessTheyAreNamed(t *testing.T) {
	const dockerfile = "base: dockerfile://Dockerfile\n"
	for _, c := range []struct {
		spec, instruction, ignore string
		refused                   bool
	}{
		{onBase + "steps: [{copy: ., to: /a}]", "", "", true},
		{onBase + "steps: [{copy: app, to: /a}]", "", "", true},
		{onBase + "steps: [{copy: app/.e*, to: /a}]", "", "", true},
		{onBase + "steps: [{copy: harmless, to: /a}]", "", "", true},
		{onBase + "steps: [{copy: ., to: /a}]", "", "*\n!app\n!app/*\n!**/.e*\n!.env", true},
		{onBase + "contexts: {other: app}\nsteps: [{copy: ., from: other, to: /a}]", "", "app/.env", true},
		{onBase + "prebake: {a: {dependencies: {app: 'file:app'}}}", "", "", true},
		{dockerfile, "COPY . /a", "", true},
		{dockerfile, "COPY app/.env* /a/", "", true},
		{dockerfile, "RUN --mount=type=bind,source=app,target=/a true", "", true},

		{onBase + "steps: [{copy: ., to: /a}]", "", "app/.env", false},
		{onBase + "steps: [{copy: ., to: /a}]", "", "!app/.env", false},
		{onBase + "steps: [{copy: ., to: /a}]", "", "!**/.env", false},
		{onBase + "steps: [{copy: app, to: /a, exclude: [.env]}]", "", "", false},
		{onBase + "steps: [{copy: app, to: /a, exclude: ['!.env']}]", "", "", false},
		{onBase + "steps: [{copy: ./app/.env, to: /a}]", "", "", false},
		{onBase + "steps: [{copy: .env, to: /a}]", "", "", false},
		{dockerfile, "COPY app/.env /a", "", false},
		{dockerfile, "COPY . /a", "!app/.env", false},
	} {
		h := newHost(t)
		testenv.WriteFiles(t, h.dir, map[string]string{
			"app/.env": "KEY=hunter2", "app/.env.example": "KEY=x", "app/.npmrc": "fund=false", "app/node_modules/a/.env": "A=b",
			".dockerignore": c.ignore, "Dockerfile": "FROM scratch\n" + c.instruction,
		})
		h.run("ln -s app/.env harmless; ln -s app/.env .env")
		refusal := h.refusal(c.spec)
		if !c.refused {
			assert.Empty(t, refusal, "%+v", c)
			continue
		}
		assert.Regexp(t, `^\S+spec.yaml:\d: \S+: (app/)?\.env holds credentials .* To ignore it, add the line (app/)?\.env to \S+/\.dockerignore\. .* by name with the line !(app/)?\.env$`, refusal, "%+v", c)
	}
}

func TestWhatGitTracksIsTheProjectsOwn(t *testing.T) {
	h := newHost(t)
	copyApp := onBase + "steps: [{copy: app, to: /a}]"
	h.write("app/.env", "A=b")
	h.write("app/[test] key", "-----BEGIN PRIVATE KEY-----\n")
	h.run("git init -q; git config core.fsmonitor 'touch ran; false'")
	// The second plan finds the key through the stat cache.
	time.Sleep(100 * time.Millisecond)
	hash := ""
	for range 2 {
		testenv.RequireAll(t, h.refusal(copyApp), "app/.env holds", `!app/\[test] key`)
		hash = h.plan().SourceHash
	}
	h.write(".dockerignore", `!app/\[test] key`)
	h.run("git -c core.fsmonitor= add app/.env")
	require.Empty(t, h.refusal(copyApp))
	require.Equal(t, hash, h.plan().SourceHash)
	require.NoFileExists(t, filepath.Join(h.dir, "ran"))

	withGit := onBase + "steps: [{copy: ., to: /a, exclude: ['!.git']}]"
	require.Empty(t, h.refusal(withGit))
	h.run("git remote add origin https://me:hunter2@h.test/a")
	require.Contains(t, h.refusal(withGit), ".git/config holds credentials")
}

func TestAnImageThatWasBuiltWithCredentialsCanBeDestroyed(t *testing.T) {
	h := newHost(t)
	h.write("spec.yaml", onBase+"steps: [{copy: app, to: /a}]")
	h.write("app/.env", "A=b")
	plan := h.plan()
	built := State{Name: "agent", Reference: "agent:" + plan.SourceHash[:12], SourceHash: plan.SourceHash, Digest: "sha256:1"}
	change, err := h.Diff(t.Context(), h.source(), built, Desired{Name: "agent"})
	require.NoError(t, err)
	require.Len(t, change.Leaks, 1)
	require.Contains(t, change.Leaks[0], "app/.env holds credentials")
	_, err = h.Apply(t.Context(), plan, Target{Name: "agent", Archive: io.Discard})
	require.ErrorContains(t, err, "app/.env holds credentials")
}

func TestALoginInALockfileIsRefused(t *testing.T) {
	const (
		address = "https://ci:hunter2@r.test/a.tgz"
		npm     = "prebake: {a: {package_json: p/package.json, lockfile: p/any.json}}"
		pnpm    = "tools: {pnpm: {version: 10.29.3}}\nprebake: {a: {lockfile: p/pnpm-lock.yaml}}"
		uv      = "tools: {uv: {version: 0.12.21}}\nprebake: {a: {lockfile: p/uv.lock}}"
	)
	for _, c := range [][3]string{
		{npm, "p/any.json", `{"packages": {"w": {}, "node_modules/a": {"resolved": "` + address + `"}}}`},
		{npm, "p/package.json", `{"workspaces": ["w"], "overrides": {"a": "` + address + `"}}`},
		{npm, "p/w/package.json", `{"peerDependencies": {"a": "` + address + `"}}`},
		{pnpm, "p/pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages: {a@1: {resolution: {tarball: " + address + "}}}"},
		{uv, "p/uv.lock", "[[package]]\nsource = { url = \"" + address + "\" }"},
		{uv, "p/pyproject.toml", "[[tool.uv.index]]\nurl = \"" + address + `"`},
		{"steps: [{copy: p/yarn.lock, to: /a}]", "p/yarn.lock", `  resolved "` + address + `"`},
		{"steps: [{copy: p, to: /a}]", "p/poetry.lock", `url = "` + address + `"`},
		{"steps: [{copy: p, to: /a}]", "p/node_modules/.package-lock.json", `{"resolved": "` + address + `"}`},
		{"steps: [{copy: p, to: /a}]", "p/Cargo.lock", `source = "git+` + address + `"`},
	} {
		h := newHost(t)
		testenv.WriteFiles(t, h.dir, map[string]string{
			"p/package.json": `{"workspaces": ["w"], "scripts": {"dev": "curl http://admin:admin@localhost"}}`, "p/w/package.json": "{}", "p/any.json": `{"packages": {"w": {}}}`,
			"p/pnpm-lock.yaml": "lockfileVersion: '9.0'", "p/uv.lock": "", "p/pyproject.toml": "", "p/yarn.lock": "", ".dockerignore": "!" + c[1],
		})
		h.run("git init -q; git add p")
		require.Empty(t, h.refusal(onBase+c[0]))
		h.write(c[1], c[2])
		h.run("git add p")
		refusal := h.refusal(onBase + c[0])
		assert.Regexp(t, `line \d of `+c[1]+` has an address with a login`, refusal)
		assert.NotContains(t, refusal, "hunter2")
	}
}

// refusesSecret checks a secret's file that the context has as app/token, in both orders and as the image's own build secret.
func (h *checkout) refusesSecret(file, copied string) {
	spec := onBase + "steps: [{copy: " + copied + ", to: /a}]\n"
	h.restart(h.t.TempDir())
	require.Empty(h.t, h.refusal(spec))
	assert.ErrorContains(h.t, h.KeepOut(file, "GH"), "which holds the value of the secret GH", file)
	assert.Contains(h.t, h.refusal(spec), "which holds the value of the secret GH", file)
	h.restart(h.t.TempDir())
	assert.Contains(h.t, h.refusal(spec+"build_secrets: {npm: {from_file: "+file+"}}"), "which holds the value of the build secret npm", file)
}

func TestAHardLinkOfASecretsFileIsRefused(t *testing.T) {
	h := newHost(t)
	h.run("mkdir app other; echo v >token; ln token app/token; cp token other/token")
	h.refusesSecret(h.dir+"/token", "app")
	require.ErrorContains(t, h.KeepOut(h.dir+"/token", "GH"), "copies "+h.dir+"/app/token,")
	require.Empty(t, h.refusal(onBase+"steps: [{copy: other, to: /a}]"))
}

func TestNoOtherNameGetsASecretIntoAnImage(t *testing.T) {
	testenv.WithOwnMounts(t, func() {
		h := newHost(t)
		h.run("mkdir app keys; echo v >keys/token")
		testenv.Bind(t, h.dir+"/keys", h.dir+"/app/deep")
		h.refusesSecret(h.dir+"/keys/token", "app")

		cache := t.TempDir()
		testenv.WriteFiles(t, cache, map[string]string{"log": ""})
		testenv.Bind(t, cache, h.dir+"/app/cache")
		h.restart(cache)
		assert.Contains(t, h.refusal(onBase+"steps: [{copy: app/cache/log, to: /a}]"), "is left out")
		require.Empty(t, h.refusal(onBase+"steps: [{copy: app, to: /a}]"))
		assert.False(t, h.plan().Reads(cache+"/log"))

		testenv.IgnoreCase(t, h.dir+"/mac")
		h.run("cd mac; mkdir app .terraform; echo v >app/token; echo v >prod.tfvars; echo v >.terraform/a")
		h.refusesSecret(h.dir+"/mac/APP/Token", "mac/app")
		h.refusesSecret(h.dir+"/mac/app/token", "mac/APP/TOKEN")
		for _, path := range []string{"mac/PROD.TFVARS", "mac/.Terraform/a"} {
			assert.Contains(t, h.refusal(onBase+"steps: [{copy: "+path+", to: /a}]"), "is left out", path)
		}
	})
}

func TestALoopOfLinksIsNamed(t *testing.T) {
	h := newHost(t)
	require.NoError(t, os.Symlink("loop", h.dir+"/loop"))
	h.write("Dockerfile", "FROM scratch\nCOPY loop /a")
	for _, spec := range []string{
		onBase + "steps: [{copy: loop, to: /a}]", onBase + "steps: [{copy: 'lo*', to: /a}]", onBase + "contexts: {a: loop}", "base: rootfs://loop",
		onBase + "prebake: {a: {package_json: loop/package.json}}", "base: dockerfile://Dockerfile",
	} {
		assert.Regexp(t, `the links in \S*loop\S* lead in a circle`, h.refusal(spec), spec)
	}
	assert.Empty(t, h.refusal(onBase+"steps: [{copy: ., to: /a}]\nbuild_secrets: {a: {from_file: loop}}"), "a link in a directory is copied as it is")
}
