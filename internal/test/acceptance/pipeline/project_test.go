package pipeline_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestCopiesOverTheFilesOfABase(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	testenv.WriteFiles(t, h.Dir, map[string]string{
		"r/home/agent/f": "", "r/bin/t": "", "r/tmp/t": "", "r/srv/a b/f": "", "r/.DS_Store": "", "d/a": "", "d/x.tfvars": "", "d/prod.tfvars": "", "f": "",
		".dockerignore": "!d/x.tfvars",
	})
	h.spec(`steps:
  - {run: 'install -d -m 0700 "/srv/a b" && touch /srv/caf$(printf "\351")'}
  - {copy: r, to: /}
  - {copy: d, to: /usr/lib/x}
  - {copy: f, to: /lib/x}`)
	built := h.build()
	testenv.RequireAll(t, built.progress, "steps[1].copy: left out by default: r/.DS_Store\n", "steps[2].copy: left out by default: d/prod.tfvars\n")
	require.Equal(t, "/home/agent agent 755\n/home/agent/f root 644\n/bin root 777\n/usr/bin/t root 644\n/tmp root 1777\n/srv/a b root 700\na f x.tfvars\n",
		h.InImage(built.Reference, `touch ~/new; test ! -e /.DS_Store; stat -c '%n %U %a' ~ ~/f /bin /usr/bin/t /tmp '/srv/a b'; ls /lib/x | xargs`))

	h.spec("steps: [{copy: d, to: /etc/passwd}]")
	testenv.RequireAll(t, h.failBuild(), "agent.yaml:1: steps[0]", "/etc/passwd is a file in the image")
}

func TestADockerfileWithToolsInItsUsersHome(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	require.NoError(t, crane.Push(baseImage(t, runtime.GOARCH, v1.Config{}, nil), registry.Host+"/base:1"))
	// As rustup's programs do, it finds the rest of itself through $HOME.
	h.Write("x", "#!/bin/sh\ncat ~/.toolchain/version\n")
	require.NoError(t, os.Symlink("../../x", h.Path("l")))
	h.Write("Dockerfile", "FROM "+registry.Host+`/base:1
ARG HOME_DIR
RUN cat /proc/sys/kernel/random/uuid >/random && usermod --home $HOME_DIR ubuntu && install -d -o ubuntu $HOME_DIR $HOME_DIR/.toolchain
COPY --chown=1000 --chmod=755 l $HOME_DIR/.tools/bin/tool
RUN echo 1.0 >$HOME_DIR/.toolchain/version
ENV PATH=$HOME_DIR/.tools/bin:$PATH`)
	run := func(home, more string) (random string) {
		h.spec("base: dockerfile://Dockerfile\ndockerfile: {args: {HOME_DIR: " + home + "}}\n" + more)
		works, random, _ := strings.Cut(h.InImage(h.build().Reference, `touch `+home+`/.tools/new; echo "$(tool) $(bash -lc tool) $(id -un) $HOME"; cat /random; grep -s triggers /etc/hosts || true`), "\n")
		require.Equal(t, "1.0 1.0 agent /home/agent", works)
		return random
	}
	run("/opt/user", "")
	first := run("/home/ubuntu", "triggers: {week: 1}")
	require.Equal(t, first, run("/home/ubuntu", "triggers: {week: 1}\nenv: {A: b}"))
	second := run("/home/ubuntu", "triggers: {week: 2}")
	require.NotEqual(t, first, second, "new triggers run the Dockerfile's commands again")
	require.NotContains(t, second, "triggers")
}
