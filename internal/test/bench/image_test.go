//go:build bench

package bench_test

import (
	"cmp"
	"crypto/rand"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// The order is that of the indexes below. The locked side takes part only in the cold build.
var sides = []side{ours, plain, tuned, oursLocked}

const (
	ofOurs = iota
	ofPlain
	ofTuned
	ofLocked
)

// benchImage takes the sides in turn in every round, so that a slow minute hits all of them.
func benchImage(t *testing.T) {
	image := newAgentImage(t)
	testenv.Provider(t)
	require.True(t, t.Run("fill the mirror", func(t *testing.T) {
		tuned.build(t, newMachine(t), image)
		on := newMachine(t)
		ours.build(t, on, image)
		writeLock(t, on, image)
	}))
	machines := make([]*machine, len(sides))

	cold := make([]timings, len(sides))
	for round := range slowRounds(3) {
		for i, s := range sides {
			build := func(t *testing.T) {
				machines[i] = newMachine(t)
				cold[i].measure(t, func() { s.build(t, machines[i], image) })
				note("cold build %d of %s: %.1f s, with the processors busy for %.0f s", round+1, s.name, cold[i].wall[round], cold[i].busy[round])
			}
			// The last round's machines stay for the rebuilds. A subtest's go when it ends.
			if round == slowRounds(3)-1 {
				build(t)
			} else {
				require.True(t, t.Run("cold", build))
			}
		}
	}
	timesFaster(1.25, "cold build, locked", &cold[ofLocked], tuned.name, &cold[ofTuned])
	compare(1.25, ofTuned, "cold build", cold)
	profile(ours, buildLog(t, machines[ofOurs]))
	profile(tuned, machines[ofTuned].log)

	var inMsb []float64
	rebuild := func(changes int, change func(int)) []timings {
		times := make([]timings, ofLocked)
		inMsb = nil
		for round := range changes {
			change(round)
			for i, s := range sides[:ofLocked] {
				times[i].measure(t, func() { s.build(t, machines[i], image) })
				machines[i].dropOldImages(t)
			}
			inMsb = append(inMsb, secondsInMsb(t, machines[ofOurs]))
		}
		return times
	}
	edit := func(int) { image.edit(t) }
	for range slowRounds(3) {
		times := rebuild(5, edit)
		compare(4, ofPlain, "one file edited", times)
		note("msb alone took %.2f s to index the image, and the apply %.2f times that", median(inMsb), times[ofOurs].median()/median(inMsb))
	}

	added := []string{"tree", "bc", "ed", "time", "less"}
	compare(2.3, ofTuned, "one apt package added", rebuild(slowRounds(len(added)), func(round int) { image.Packages = append(image.Packages, added[round]) }))
	profile(ours, buildLog(t, machines[ofOurs]))
	benchChild(t, machines[ofOurs], image)
}

// benchChild edits a file of an image whose base is the agent image in msb, and of the agent image itself.
func benchChild(t *testing.T, on *machine, image *agentImage) {
	var inImage, inChild timings
	for range 5 {
		image.edit(t)
		inImage.measure(t, func() { ours.build(t, on, image) })
	}
	on.Write("child.tf", `
resource "msb_image" "child" {
  name  = "child"
  base  = msb_image.agent.reference
  steps = [{ copy = "note", to = "/note" }]
}`)
	apply := func() { run(t, image.command(on, on.Terraform, "apply", "-auto-approve")) }
	on.Write("note", "")
	apply()
	for range 5 {
		on.Write("note", rand.Text())
		inChild.measure(t, apply)
	}
	atMostTimes(1.25, "one file edited in a child of the image", &inChild, "an edit in the image", &inImage)
}

// compare has a target against one of the two baselines, and notes the other.
func compare(target float64, baseline int, work string, times []timings) {
	other := ofPlain + ofTuned - baseline
	timesFaster(target, work, &times[ofOurs], sides[baseline].name, &times[baseline])
	note("%.2f times faster than %s, which took %v", times[other].median()/times[ofOurs].median(), sides[other].name, &times[other])
	for i := range times {
		note("%s kept the processors busy for %.3g s", sides[i].name, median(times[i].busy))
	}
}

// secondsInMsb is how long the last registration took.
func secondsInMsb(t *testing.T, on *machine) float64 {
	found := regexp.MustCompile(`(?m)^registered .* in ([\d.]+)s`).FindStringSubmatch(buildLog(t, on))
	require.NotNil(t, found)
	seconds, err := strconv.ParseFloat(found[1], 64)
	require.NoError(t, err)
	return seconds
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
