package plan

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// guideRows has an edit for each change that a row of the guide's table names, in the row's words.
var guideRows = []map[string]func(*spec.Config){
	{
		"A rotated secret":             func(c *spec.Config) { c.Secrets[0].Revision = "aaaaaaaaaaaaaaaa.cccccccccc" },
		"`git`":                        func(c *spec.Config) { c.Git = &spec.GitConfig{Name: new("Agent")} },
		"`clones`":                     func(c *spec.Config) { c.Clones = []spec.CloneConfig{{Host: "/a", Guest: "/w"}} },
		"`files`":                      func(c *spec.Config) { c.Files = []spec.FileConfig{{Host: "/a", Guest: new("/b")}} },
		"`force_destroy`":              func(c *spec.Config) { c.ForceDestroy = true },
		"`cpus` within `max_cpus`":     func(c *spec.Config) { c.CPUs = new(4) },
		"`memory` within `max_memory`": func(c *spec.Config) { c.Memory = new("4G") },
	},
	{
		"The policy":     func(c *spec.Config) { c.Egress = new(`{"version":1,"allow":["a.test","b.test"]}`) },
		"an added":       func(c *spec.Config) { c.Secrets = append(c.Secrets, bind("B", someRevision)) },
		"removed secret": func(c *spec.Config) { c.Secrets, c.Egress = nil, nil },
		"secret's options": func(c *spec.Config) {
			c.Secrets[0] = secret.Bind(secret.Use{Secret: microvm.Secret{Name: "A", Hosts: []string{"a.test"}, Query: true}}, someRevision)
		},
		"`passthrough_hosts`":  func(c *spec.Config) { c.PassthroughHosts = []string{"model.test"} },
		"`log_blocked`":        func(c *spec.Config) { c.LogBlocked = new(false) },
		"`mounts`":             func(c *spec.Config) { c.Mounts = []spec.MountConfig{{Host: "/src"}} },
		"`volumes`":            func(c *spec.Config) { c.Volumes = []spec.VolumeConfig{{Name: "v", Guest: "/v"}} },
		"`ports`":              func(c *spec.Config) { c.Ports = []spec.PortConfig{{Guest: 80}} },
		"`docker`":             func(c *spec.Config) { c.Docker = &spec.DockerConfig{} },
		"`env`":                func(c *spec.Config) { c.Env["MODE"] = "b" },
		"`env_passthrough`":    func(c *spec.Config) { c.EnvPassthrough = []string{"NEW"} },
		"`session`":            func(c *spec.Config) { c.Session = &session.Config{SessionID: "s", Provider: "p", Model: "m"} },
		"`labels`":             func(c *spec.Config) { c.Labels = map[string]string{"team": "a"} },
		"`workdir`":            func(c *spec.Config) { c.Workdir = new("/tmp") },
		"`on_start`":           func(c *spec.Config) { c.OnStart = []spec.StartConfig{{Run: "agent"}} },
		"of processors":        func(c *spec.Config) { c.CPUs, c.MaxCPUs = new(8), nil },
		"and memory":           func(c *spec.Config) { c.Memory = new("512M") },
		"a larger `root_disk`": func(c *spec.Config) { c.RootDisk = new("9G") },
	},
	{
		"`enabled = false`": func(c *spec.Config) { c.Enabled = new(false) },
		"any other change": func(c *spec.Config) {
			c.Enabled, c.Image, c.Keep, c.RootDisk = new(false), "a:2", []string{}, new("1G")
		},
	},
	{
		"`image`":            func(c *spec.Config) { c.Image = "a:2" },
		"under the same tag": func(*spec.Config) {},
	},
	{
		"`image`, with `keep = []`": func(c *spec.Config) { c.Image, c.Keep = "a:2", []string{} },
		"a smaller `root_disk`":     func(c *spec.Config) { c.RootDisk = new("4G") },
	},
}

func TestEveryRowOfTheGuideOnWhatAChangeCosts(t *testing.T) {
	guide := testenv.ReadFile(t, filepath.Join(testenv.Root(), "templates/guides/disk.md.tmpl"))
	rows := regexp.MustCompile(`(?m)^\| (.+) \| (.+) \| (.+) \|$`).FindAllStringSubmatch(guide, -1)[2:]
	require.Len(t, rows, len(guideRows)+1)
	for i, edits := range guideRows {
		changes, wanted := rows[i][1], rows[i][2:]
		covered := strings.Join(slices.Collect(maps.Keys(edits)), " ")
		for _, argument := range regexp.MustCompile("`[^`]+`").FindAllString(changes, -1) {
			assert.Contains(t, covered, argument, "the guide names an argument that has no edit here")
		}
		for words, edit := range edits {
			require.Contains(t, changes, words)
			seen := applied(t, baseConfig())
			if words == "under the same tag" {
				seen.Digests["a:1"] = "sha256:moved"
			}
			p := Make(goalOf(t, edited(baseConfig(), edit)), seen)
			vm := "keeps running"
			if slices.Contains(p.Steps, SetUpGuest) {
				vm = "restarts"
			} else if slices.Contains(p.Steps, ShutOff) || slices.Contains(p.Steps, Stop) {
				vm = "stops"
			}
			assert.Equal(t, wanted, []string{vm, []string{"is kept", "keeps the paths in `keep`", "is lost"}[p.Loss]}, "%s: %s", words, p.Summary)
			assert.Equal(t, p.Loss == LosesEverything, slices.Contains(p.Steps, DeleteDisk), words)
		}
	}
	// Terraform destroys the sandbox for the last row. What follows is a plan from nothing.
	assert.Equal(t, []string{"A destroy, `-replace`, or another `name`", "is removed", "is lost"}, rows[len(guideRows)][1:])
	assert.Equal(t, "start, new disk", Make(goalOf(t, baseConfig()), Observation{}).Summary)
}

func TestTheStepsOfEachKindOfPlan(t *testing.T) {
	withClone := func(c *spec.Config) { c.Clones = []spec.CloneConfig{{Host: "/a", Guest: "/w"}} }
	gather := []Step{FindImage, CheckStorage, PrepareBoot}
	for what, c := range map[string]struct {
		edit  func(*spec.Config)
		spoil func(*Observation)
		steps []Step
	}{
		"nothing":              {},
		"more processors":      {edit: func(c *spec.Config) { c.CPUs = new(4) }, steps: []Step{ModifyLive}},
		"a paused VM":          {spoil: func(o *Observation) { o.VM.Status = microvm.StatusPaused }, steps: []Step{Resume}},
		"a crashed VM":         {spoil: func(o *Observation) { o.VM.Status = microvm.StatusCrashed }, steps: []Step{PrepareBoot, Stop, StartVM, SetUpGuest}},
		"a last fetch to redo": {spoil: func(o *Observation) { o.UnsettledClones = true }, steps: []Step{PlaceClones}},
		"another variable": {
			edit:  func(c *spec.Config) { c.Env["MODE"] = "b" },
			steps: []Step{CheckStorage, PrepareBoot, Stop, Observe, ModifyStopped, StartVM, SetUpGuest},
		},
		"one more host, which leaves the old VM running until the new VM has all that it needs": {
			edit:  func(c *spec.Config) { c.Egress = new(`{"version":1,"allow":["a.test","b.test"]}`) },
			steps: append(gather, Stop, KeepDisk, RemoveVM, FitDisk, CreateVM, SetUpGuest),
		},
		"one host less, which stops the VM first": {
			edit:  func(c *spec.Config) { c.Egress = nil },
			steps: slices.Concat([]Step{ShutOff}, gather, []Step{KeepDisk, RemoveVM, FitDisk, CreateVM, SetUpGuest}),
		},
		"a smaller disk, which saves the work first": {
			edit:  func(c *spec.Config) { c.RootDisk = new("4G") },
			steps: append(gather, SaveWork, ForgetClones, Stop, RemoveVM, DeleteDisk, CreateVM, SetUpGuest),
		},
		"the same with force_destroy": {
			edit:  func(c *spec.Config) { c.RootDisk, c.ForceDestroy = new("4G"), true },
			steps: append(gather, ForgetClones, Stop, RemoveVM, DeleteDisk, CreateVM, SetUpGuest),
		},
		"an image to pull": {
			edit:  func(c *spec.Config) { c.Image, c.Pull = "b:1", true },
			steps: slices.Concat([]Step{PullImage, Observe}, gather, []Step{Stop, KeepDisk, RemoveVM, FitDisk, CreateVM, SetUpGuest}),
		},
		"off, with another policy": {
			edit:  func(c *spec.Config) { c.Enabled, c.Egress = new(false), nil },
			steps: []Step{ShutOff, Observe, KeepDisk, RemoveVM},
		},
		"the same on a disk that cannot move": {
			edit:  func(c *spec.Config) { c.Enabled, c.Egress = new(false), nil },
			spoil: func(o *Observation) { o.Disk.Obstacle = "split" },
			steps: []Step{ShutOff, Observe},
		},
		"a volume that was asked for by an apply that failed, and is given up again": {
			spoil: func(o *Observation) { o.CloneVolumes = []microvm.Mount{{Volume: "v", Guest: "/w"}} },
			steps: []Step{SaveVolumes, ForgetVolumes, Observe, CheckStorage, PrepareBoot, Stop, Observe, StartVM, SetUpGuest},
		},
	} {
		config := edited(baseConfig(), withClone)
		seen := applied(t, config)
		if c.edit != nil {
			c.edit(&config)
		}
		if c.spoil != nil {
			c.spoil(&seen)
		}
		assert.Equal(t, c.steps, Make(goalOf(t, config), seen).Steps, what)
	}
}

func TestAPlanDoesNoMoreThanWasAccepted(t *testing.T) {
	live := Accepted{NewVM: true}
	for _, c := range []struct {
		edit     func(*spec.Config)
		accepted Accepted
		refusal  string
		steps    []Step
	}{
		{func(c *spec.Config) { c.Workdir = new("/tmp") }, live, "would have to restart", []Step{DeferRestart}},
		{func(c *spec.Config) { c.Egress = nil }, live, "would have to restart", []Step{ShutOff, DeferRestart}},
		{func(c *spec.Config) { c.Image = "a:2" }, Accepted{Restart: true, NewVM: true}, "would be lost outside ~ and the workdir", nil},
		{func(c *spec.Config) { c.Egress, c.RootDisk = nil, new("4G") }, Accepted{Loss: LosesUnkept, Restart: true, NewVM: true}, "would be lost, because", []Step{ShutOff}},
		{func(c *spec.Config) { c.Egress = nil }, Accepted{Restart: true}, "it needs a new VM", nil},
		{func(c *spec.Config) { c.Egress, c.Image, c.PreventRecreate = nil, "a:2", true }, Anything, "prevent_recreate forbids", []Step{ShutOff}},
	} {
		p := Make(goalOf(t, edited(baseConfig(), c.edit)), applied(t, baseConfig())).Within(c.accepted)
		assert.Contains(t, p.Refusal, c.refusal)
		assert.Equal(t, c.steps, append([]Step(nil), p.Steps...), c.refusal)
	}
	off := goalOf(t, edited(baseConfig(), func(c *spec.Config) { c.Enabled, c.Image = new(false), "a:2" }))
	assert.Empty(t, Make(off, applied(t, baseConfig())).Within(live).Refusal, "a sandbox can always be disabled")
}

func TestADiskThatIsGoneAlreadyNeedsNobodysConsent(t *testing.T) {
	goal, seen := goalOf(t, baseConfig()), applied(t, baseConfig())
	seen.VM.Status, seen.HalfRemoved, seen.Disk.Obstacle = microvm.StatusStopped, true, "its file is missing"
	p := Make(goal, seen).Within(Accepted{Restart: true, NewVM: true})
	assert.Empty(t, p.Refusal)
	assert.Equal(t, "lost, because a removal that was cut short has taken it", p.Lost)
	goal.PreventRecreate = true
	assert.Contains(t, Make(goal, seen).Refusal, "prevent_recreate")
}
