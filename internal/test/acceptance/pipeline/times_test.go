package pipeline_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// requireOneDigest builds on two empty builders, and gives the second build.
func (h *host) requireOneDigest() (on *host, built result) {
	h.t.Helper()
	first := h.onEmptyBuilder().build("--output", "first.tar", "--register")
	on = h.onEmptyBuilder()
	built = on.build("--output", "second.tar", "--register")
	assert.Empty(h.t, h.succeed("diff", "first.tar", "second.tar"))
	require.Equal(h.t, first.Digest, built.Digest)
	return on, built
}

func TestStepsGiveOneDigestAndKeepWhatIsNewer(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Write("src/Makefile", "out: in /usr/bin/make\n\tcp in out\n")
	h.Write("src/in", "copied")
	h.Write("src/copied.py", "text = 1")
	h.Write("agent.yaml", "base: "+testenv.Base(t)+`
lock_file: agent.lock.json
packages: [make, python3-minimal]
steps:
  - run: mkdir /srv/x; echo 1 >/srv/x/y; ln -s y /srv/x/link; touch -d 2010-01-01Z /srv/x/dated
    cache: [/root/.cache/deep/down]
  - {copy: src, to: built}
  - {copy: src, to: edited-later}
  - {copy: src, to: edited-at-once}
  - {copy: src, to: replaced}
  - user: agent
    workdir: made/here
    run: |
      for dir in built edited-later edited-at-once replaced; do make -C ../../$dir; done
      sleep 0.1; echo edited >../../edited-at-once/in
      echo "$(id) $HOME $(stat -c %U ..)" >who; echo shown >/dev/stdout
      sudo touch /srv/x/by-sudo; touch /tmp/by-agent
      echo 'text = 1' >imported.py; env -u SOURCE_DATE_EPOCH python3 -c 'import imported'
      cd ../../replaced; env -u SOURCE_DATE_EPOCH python3 -c 'import copied'
  - {content: "edited\n", to: replaced/in}
  - {content: text = 2, to: replaced/copied.py}
  - run: apt-get update; apt-get install --yes tree
  - {run: echo edited >edited-later/in}
  - {run: id -u >/tmp/number; id -G >>/tmp/number, user: "4321:sudo"}
`)
	h.lock()
	on, built := h.requireOneDigest()
	require.Equal(t, "uid=1000(agent) gid=1000(agent) groups=1000(agent) /home/agent agent\n4321\n27\n1262304000\nedited\nedited\nedited\n2\n", on.InImage(built.Reference, `
		cat made/here/who /tmp/number; stat -c %Y /srv/x/dated
		make -q -C built >&2; for dir in edited-later edited-at-once replaced; do make -C $dir >&2; cat $dir/out; done
		(cd replaced; python3 -c 'import copied; print(copied.text)')
		cd made/here; python3 -v -c 'import imported' 2>&1 | grep 'imported.*pyc matches' >&2`))

	// An edit runs the later steps again, and moves only the layers whose bytes differ.
	h.Write("agent.yaml", strings.Replace(h.Read("agent.yaml"), "echo 1 >", "echo 2 >", 1))
	require.Contains(t, on.build("--register").progress, ": sent 1 of ")

	h.Write("agent.yaml", h.Read("agent.yaml")+"  - {copy: src, to: /x, owner: nobody}\n  - {copy: src, to: /y, owner: 'agent:nobodies'}")
	require.Contains(t, on.failBuild(), `"copy src to /y" failed: the image's /etc/group has no nobodies`)
}

func TestADockerfileGivesOneDigest(t *testing.T) {
	t.Parallel()
	h, base := newHost(t), testenv.NewRegistry(t).Host+"/base:1"
	pushBase(t, base)
	testenv.WriteFiles(t, h.Dir, map[string]string{"file": "", "dir/sub/file": "", "Dockerfile": "FROM " + base + ` AS base
FROM scratch AS without-perl
COPY --chmod=755 busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -p /made/deep; echo 1 >/made/deep/old
RUN ["touch", "/made/deep/new"]
COPY file /made/deep/

FROM base
WORKDIR /app/work
RUN mkdir /app/by-run; echo 1 >here
COPY file /app/by-run
COPY file /bin
COPY file /usr/lib/renamed
COPY dir .
COPY --link file /opt/linked/
COPY --from=without-perl /made /made
COPY <<END /etc/written
text
END
USER nobody
RUN --mount=type=cache,target=/var/tmp/cache,mode=0777 ["/bin/sh", "-c", "echo $(id -un) $HOME $PWD >/tmp/who"]
`})
	h.Write("busybox", testenv.ReadFile(t, "/bin/busybox"))
	h.spec("base: dockerfile://Dockerfile")
	on, built := h.requireOneDigest()
	require.Equal(t, "nobody /nonexistent /app/work\n", on.InImage(built.Reference,
		"cat /tmp/who; test /made/deep/new -nt /made/deep/old; test /app/by-run/file -nt /app/work/here; ls /app/by-run/file /usr/bin/file /usr/lib/renamed /app/work/sub/file /opt/linked/file >&2"))
}

// The build writes these itself, where the distribution's script would be slower.
func TestTheCertificatesAreThoseOfTheDistributionsScript(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.Write("agent.yaml", "base: "+testenv.Base(t))
	h.InImage(h.build().Reference, `cp -a /etc/ssl/certs /tmp/ours; test -s /tmp/ours/ca-certificates.crt
		sudo sh -c 'rm /etc/ssl/certs/* && update-ca-certificates'; diff -r --no-dereference /tmp/ours /etc/ssl/certs >&2`)
}

func TestARebuildThatDiffersNamesItsStep(t *testing.T) {
	t.Parallel()
	h, base := newHost(t), testenv.NewRegistry(t).Host+"/base:1"
	pushBase(t, base)
	const random = "cat /proc/sys/kernel/random/uuid >/id"
	h.Write("Dockerfile", "FROM "+base+"\nRUN "+random)
	h.spec("base: dockerfile://Dockerfile\nlock_file: agent.lock.json\nsteps: [{run: touch /same}, {name: make an id, run: " + random + "}]")
	h.lock()
	h.image("")
	const said = `These wrote other bytes: base: the RUN that makes layer 2 steps[1]: the step "make an id" A step`
	first := h.apply()
	require.NotContains(t, first.progress, "another digest")
	h.Store.Run(t, "image", "rm", first.Reference)
	require.NotContains(t, h.Apply(), "another digest", "the builder has every layer")

	// Only the state knows the last build on another runner, and only the cache does for the command line.
	other := h.onEmptyBuilder()
	require.Contains(t, other.Apply(), said)
	require.Contains(t, other.CLI("build", "-f", "agent.yaml", "--output", "other.tar", "--builder", testenv.BuildKit(t)).Text(), said)
}
