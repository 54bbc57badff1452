package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestACacheOfOutputsIsNeverStale(t *testing.T) {
	t.Parallel()
	h, base := newHost(t), testenv.NewRegistry(t).Host+"/base:1"
	pushBase(t, base)
	// Like make, this builds only what is older than its source.
	const compile = `[ /app/target/made -nt /app/source ] || cp /app/source /app/target/made; cat /app/target/made >>/made`
	h.Write("Dockerfile", "FROM "+base+"\nCOPY source /app/\nRUN --mount=type=cache,target=/app/target "+compile)
	h.spec("base: dockerfile://Dockerfile\nsteps: [{run: '" + compile + "', cache: [/app/target]}]")
	for _, source := range []string{"one\n", "two\n"} {
		h.Write("source", source)
		require.Equal(t, source+source, h.InImage(h.build().Reference, "cat /made"))
	}
}

func TestADockerfileAsTheBase(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	base := registry.Host + "/base:1"
	first := pushBase(t, base, "SOURCES=src")
	dockerfile := "FROM " + base + ` AS build
ARG GREETING
COPY $SOURCES optional.loc[k] /src/
RUN --mount=source=mounted,target=/mounted --mount=type=secret,id=token echo "$GREETING $(cat /src/a /mounted/b) $(wc -c </run/secrets/token)" >/made

FROM build AS wanted
ENV FROM_DOCKERFILE=yes
USER nobody
ENTRYPOINT ["/never"]

FROM build
COPY unread /
`
	testenv.WriteFiles(t, h.Dir, map[string]string{"Dockerfile": dockerfile, "src/a": "a", "mounted/b": "b", "unread": "", ".dockerignore": "Dockerfile"})
	h.spec("base: dockerfile://Dockerfile\ndockerfile: {target: wanted, args: {GREETING: hello}}")
	h.image(`build_secrets_wo = { token = "1234" }`)
	applied := h.apply()
	require.Equal(t, "hello ab 4 yes agent\n", h.InImage(applied.Reference, `echo "$(cat /made) $FROM_DOCKERFILE $(id -un)"`))
	require.Empty(t, h.Store.Config(t, applied.Reference).Entrypoint)

	second := pushBase(t, base, "SOURCES=src", "MOVED=1")
	h.Write("unread", "changed")
	h.Write("Dockerfile", "# A comment.\n"+dockerfile)
	h.RequireEmptyPlan()
	h.image("follow_base_tag = true")
	require.Contains(t, h.Run("plan"), fmt.Sprintf("from %s: %.19s -> %.19s", base, first, second))

	h.image(`build_secrets_wo = { token = "1234" }`)
	h.Write("mounted/b", "B")
	require.Contains(t, h.Run("plan"), "mounted/b changed")
	h.Write("mounted/b", "b")
	h.Write("Dockerfile", strings.Replace(dockerfile, "USER nobody", "RUN echo the reason && false", 1))
	failure := h.Fail("apply", "-auto-approve")
	testenv.RequireAll(t, failure, "the Dockerfile changed", "agent.yaml:1: base: ", `"[wanted 1/1] RUN" failed`, "exit code: 1 the reason")
	require.NotContains(t, failure, "&& false", "a command may hold a sensitive argument")
	h.Write("Dockerfile", strings.Replace(dockerfile, "USER", "UZER", 1))
	require.Contains(t, h.Fail("plan"), "Dockerfile:8: ")

	h.Write("Dockerfile", dockerfile)
	require.Equal(t, base+"@"+second+"\n", h.succeed("pin", "-f", "agent.yaml"))
	require.Equal(t, strings.Replace(dockerfile, base, base+"@"+second, 1), h.Read("Dockerfile"))
	require.Empty(t, h.CLI("hash", "-f", "agent.yaml").Stderr)
	third := pushBase(t, base, "SOURCES=src", "MOVED=2")
	require.Empty(t, h.succeed("pin", "-f", "agent.yaml"))
	require.Equal(t, base+"@"+third+"\n", h.succeed("pin", "-f", "agent.yaml", "--update"))

	byVariable := "ARG BASE=" + base + "\nFROM $BASE AS other\n" + strings.Replace(dockerfile, "USER nobody", "COPY --from=other /etc/issue /", 1)
	h.Write("Dockerfile", byVariable)
	testenv.RequireAll(t, h.CLI("pin", "-f", "agent.yaml").Stderr, "through a variable", base+"@"+third)
	require.Equal(t, byVariable, h.Read("Dockerfile"))

	h.Write("Dockerfile", dockerfile)
	registry.Close()
	h.RequireEmptyPlan()
}

func TestAnImageAsTheBaseOfAnother(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Write("parent", "one")
	h.Write("child", "one")
	h.Write("main.tf", fmt.Sprintf(`
		resource "msb_image" "parent" {
			name  = "parent"
			base  = "rootfs://%s"
			sudo  = false
			env   = { INHERITED = "yes" }
			steps = [{ copy = "parent", to = "/parent" }]
		}
		resource "msb_image" "child" {
			name  = "team/child"
			base  = msb_image.parent.reference
			sudo  = false
			steps = [{ run = "cat /proc/sys/kernel/random/uuid >/random" }, { copy = "child", to = "/child" }]
		}
		output "child" { value = msb_image.child.reference }`, testenv.SlimBase(t)))
	require.Regexp(t, `child = "team/child:[0-9a-f]{12}"`, h.Run("plan"), "both references are known before either is built")
	h.Apply()
	random := h.InImage(h.Output("child"), `test "$INHERITED $(cat /parent /child)" = "yes oneone"; cat /random`)

	h.Write("child", "two")
	env := h.Env
	h.Env = slices.Concat(env, h.Store.Behind(t, `[ "$1" != save ] || exit 1`).Env())
	h.Apply() // the builder has the parent, so msb is not asked for it
	h.Env = env
	require.Equal(t, random+"two", h.InImage(h.Output("child"), "cat /random /child"), "the steps before the edit are cached")
	h.Write("child", "2")
	h.Env = append(slices.Clone(env), "BUILDKIT_HOST="+testenv.NewBuildKit(t))
	h.Apply()
	require.Equal(t, "one2", h.InImage(h.Output("child"), "cat /parent /child"), "an empty builder is sent the parent")
	h.Env = env
	h.Write("child", "two")
	h.Write("parent", "two")
	h.Apply()
	require.Len(t, h.References(), 2)
	h.RequireEmptyPlan()

	h.spec("base: msb://" + h.Output("child"))
	require.Equal(t, "twotwo", h.InImage(h.build().Reference, "cat /parent /child"))
	h.spec("base: msb://absent:0123456789ab")
	testenv.RequireAll(t, h.failBuild(), "agent.yaml:1: base: ", `msb has no image "absent:0123456789ab"`)
}
