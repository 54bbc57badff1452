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

func benchImage(t *testing.T) {
	testenv.Provider(t)
	for _, of := range []kind{smallImage, readmeImage, agentImage} {
		t.Run(of.name, func(t *testing.T) {
			image := newBenchedImage(t, of)
			machines := benchFirstBuild(t, image)
			machines[plain.name] = newMachine(t, image.mirror)
			benchEdit(t, image, machines)
			benchAddedPackage(t, image, machines)
			if of == agentImage {
				benchChild(t, machines[ours.name], image)
			}
		})
	}
}

// benchFirstBuild takes the sides in turn in every round, so that a slow minute hits all of them. It gives the
// last round's machines, by side.
func benchFirstBuild(t *testing.T, image *benchedImage) map[string]*machine {
	require.True(t, t.Run("fill the mirror", func(t *testing.T) {
		tuned.build(t, newMachine(t, image.mirror), image)
		on := newMachine(t, image.mirror)
		ours.build(t, on, image)
		writeLock(t, on, image)
	}))
	machines, times := map[string]*machine{}, map[string]*timings{ours.name: {}, oursLocked.name: {}, tuned.name: {}}
	for round := range slowRounds(3) {
		for _, s := range []side{ours, tuned, oursLocked} {
			build := func(t *testing.T) {
				machines[s.name] = newMachine(t, image.mirror)
				times[s.name].measure(t, func() { s.build(t, machines[s.name], image) })
			}
			// A subtest's machine goes when it ends.
			if round == slowRounds(3)-1 {
				build(t)
			} else {
				require.True(t, t.Run("first", build))
			}
		}
	}
	for _, s := range []side{ours, oursLocked} {
		timesFaster(1.25, image.name+", first build of "+s.name, times[s.name], tuned.name, times[tuned.name])
		note("the processors were busy for %.0f s, against %.0f s", median(times[s.name].busy), median(times[tuned.name].busy))
	}
	profile(ours, buildLog(t, machines[ours.name]))
	profile(tuned, machines[tuned.name].log)
	return machines
}

// rebuild times each side after each of several changes.
func rebuild(t *testing.T, image *benchedImage, machines map[string]*machine, sides []side, changes int, change func(int)) map[string]*timings {
	times := map[string]*timings{}
	for round := range changes {
		change(round)
		for _, s := range sides {
			times[s.name] = cmp.Or(times[s.name], &timings{})
			times[s.name].measure(t, func() { s.build(t, machines[s.name], image) })
			machines[s.name].dropOldImages(t)
		}
	}
	return times
}

func benchEdit(t *testing.T, image *benchedImage, machines map[string]*machine) {
	plain.build(t, machines[plain.name], image)
	times := rebuild(t, image, machines, []side{ours, plain, tuned}, 5, func(int) { image.edit(t) })
	for _, baseline := range []side{plain, tuned} {
		timesFaster(image.editTarget, image.name+", one file edited", times[ours.name], baseline.name, times[baseline.name])
	}
	note("msb alone took %.2f s to index the image", secondsInMsb(t, machines[ours.name]))
}

func benchAddedPackage(t *testing.T, image *benchedImage, machines map[string]*machine) {
	added := []string{"tree", "bc", "ed"}
	times := rebuild(t, image, machines, []side{ours, tuned}, slowRounds(len(added)), func(round int) { image.Packages = append(image.Packages, added[round]) })
	timesFaster(image.addTarget, image.name+", one apt package added", times[ours.name], tuned.name, times[tuned.name])
}

// benchChild edits a file of an image whose base is the agent image in msb, and of the agent image itself.
func benchChild(t *testing.T, on *machine, image *benchedImage) {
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
