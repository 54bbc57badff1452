//go:build bench

package bench_test

import (
	"cmp"
	"crypto/rand"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/go-units"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var sides = []side{ours, plain, tuned}

// benchImage takes the sides in turn in every round, so that a slow minute hits all of them.
func benchImage(t *testing.T) {
	image := newAgentImage(t)
	testenv.Provider(t)
	machines := make([]*machine, len(sides))

	cold := make([]timings, len(sides))
	for round := range slowRounds(3) {
		for i, s := range sides {
			build := func(t *testing.T) {
				machines[i] = newMachine(t)
				cold[i].measure(t, func() { s.build(t, machines[i], image) })
			}
			// The last round's machines stay for the rebuilds. A subtest's go when it ends.
			if round == slowRounds(3)-1 {
				build(t)
			} else {
				require.True(t, t.Run("cold", build))
			}
		}
	}
	compare(2, "cold build", cold)
	profile(ours, buildLog(t, machines[0]))
	profile(plain, machines[1].log)

	rebuild := func(changes int, change func(int)) []timings {
		times := make([]timings, len(sides))
		for round := range changes {
			change(round)
			for i, s := range sides {
				times[i].measure(t, func() { s.build(t, machines[i], image) })
				machines[i].dropOldImages(t)
			}
		}
		return times
	}
	edit := func(int) {
		testenv.WriteFiles(t, image.context, map[string]string{filepath.Join("runtime", treeFile(7)): rand.Text()})
	}
	compare(2, "one file edited", rebuild(5, edit))
	edit(0)
	reportTraffic(t, machines[0], image)

	added := []string{"tree", "bc", "ed", "time", "less"}
	compare(3, "one apt package added", rebuild(slowRounds(len(added)), func(round int) { image.Packages = append(image.Packages, added[round]) }))
	profile(ours, buildLog(t, machines[0]))
}

func compare(target float64, work string, times []timings) {
	timesFaster(target, work, &times[0], plain.name, &times[1])
	note("%.2f times faster than %s, which took %v", times[2].median()/times[0].median(), tuned.name, &times[2])
	for i, s := range sides {
		note("%s kept the processors busy for %.3g s", s.name, median(times[i].busy))
	}
}

func buildLog(t *testing.T, on *machine) string {
	log, err := os.ReadFile(on.Output("build_log"))
	require.NoError(t, err)
	return string(log)
}

// profile prints the slow steps of a build. Steps run side by side, so their times overlap.
func profile(of side, log string) {
	type step struct {
		name    string
		seconds float64
	}
	var steps []step
	for _, done := range regexp.MustCompile(`(?m)^(#\d+) DONE ([\d.]+)s$`).FindAllStringSubmatch(log, -1) {
		name := regexp.MustCompile(`(?m)^` + done[1] + ` (.*)`).FindStringSubmatch(log)[1]
		if seconds, _ := strconv.ParseFloat(done[2], 64); seconds >= 1 {
			steps = append(steps, step{name, seconds})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(b.seconds, a.seconds) })
	note("the slow steps of %s:", of.name)
	for _, s := range steps {
		note("%5.1f s  %.100s", s.seconds, s.name)
	}
	if registered := regexp.MustCompile(`(?m)^registered .*`).FindString(log); registered != "" {
		note("%s", registered)
	}
}

// reportTraffic counts all that passes between us and BuildKit in one more apply. Whatever reaches msb comes that way.
func reportTraffic(t *testing.T, on *machine, image *agentImage) {
	listener, err := net.Listen("unix", filepath.Join(testenv.Dir(t), "counted.sock"))
	require.NoError(t, err)
	defer listener.Close()
	var moved byteCount
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, strings.TrimPrefix(on.buildkit, "unix://"), &moved)
		}
	}()
	counted := *on
	counted.buildkit = "unix://" + listener.Addr().String()
	ours.build(t, &counted, image)

	log := buildLog(t, on)
	sent := regexp.MustCompile(`sent 1 of \d+ layers to msb, ([\d.]+\w+)`).FindStringSubmatch(log)
	require.NotNil(t, sent, log)
	layer, err := units.FromHumanSize(sent[1])
	require.NoError(t, err)
	row(moved.Load() <= layer+1e6, "one file edited: moved %.2f MB, and the changed layer is %.2f MB (target: at most 1 MB more)",
		float64(moved.Load())/1e6, float64(layer)/1e6)
}

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func relay(client net.Conn, socket string, count io.Writer) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return // the apply fails
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, io.TeeReader(server, count)) }()
	_, _ = io.Copy(server, io.TeeReader(client, count))
}
