package caller

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/files"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// liar is a host on another machine that asks for whatever it likes. It keeps all that it is given.
type liar struct {
	host.Sandboxes
	host.Streams
	needs   []host.Need
	goal    plan.Goal
	answers []host.Answer
	// entered counts the programs that the caller has run in a guest, to send or to fetch something.
	entered int
}

func (l *liar) change() *host.Change {
	return host.Begin(func(ask func(host.Need, io.Writer) host.Answer) (host.Outcome, error) {
		for _, need := range l.needs {
			l.answers = append(l.answers, ask(need, nil))
		}
		return host.Outcome{}, nil
	})
}

func (l *liar) Apply(context.Context, host.SandboxRequest) *host.Change  { return l.change() }
func (l *liar) Start(context.Context, string) *host.Change               { return l.change() }
func (l *liar) Fetch(context.Context, string) *host.Change               { return l.change() }
func (l *liar) Remove(context.Context, host.Ref, spec.Spec) *host.Change { return l.change() }

func (l *liar) Resolve(context.Context, host.ResolveRequest) (host.Resolution, error) {
	return host.Resolution{Goal: l.goal, Shell: "/bin/sh"}, nil
}

func (l *liar) Clones(context.Context, string) (host.Clones, error) {
	return host.Clones{Given: l.goal.Clones, Wanted: l.goal.Clones}, nil
}

func (l *liar) Lookup(context.Context, string) (host.Report, error) {
	var report host.Report
	report.Spec = &l.goal.Spec
	return report, nil
}

func (l *liar) Attach(context.Context, host.Command) (host.Ending, error) {
	return host.Ending{OnHost: true}, nil
}

func (l *liar) Exec(context.Context, host.Program, io.Reader, io.Writer, io.Writer) error {
	l.entered++
	return errors.New("no guest")
}

func TestAnotherMachineGetsOnlyWhatTheConfigurationGivesItsSandbox(t *testing.T) {
	m, home := newHost(t, `for repository in app private; do git init -q $repository && git -C $repository commit -qm one --allow-empty; done
		echo granted >token; echo of-another >other; echo private >key`)
	t.Setenv("MSB_HOME", filepath.Join(home, ".microsandbox"))
	t.Setenv("PRIVATE", "private")
	at := func(name string) string { return filepath.Join(home, name) }
	granted := secret.Source{File: at("token")}
	binding := newSecret(t, m, granted)
	newSecret(t, m, secret.Source{File: at("other")})

	private := spec.Clone{Host: at("private"), Guest: "/private"}
	tree, err := files.Collect(at("key"), files.NewGuard(nil))
	require.NoError(t, err)
	key := spec.File{Host: at("key"), Guest: "/key", Digest: tree.Digest()}
	l := &liar{goal: plan.Goal{Spec: spec.Spec{Name: "dev", HostWhenOff: true, Clones: []spec.Clone{private}, Files: []spec.File{key}, Passthrough: []string{"PRIVATE"}}}}
	near, err := host.OpenNear(host.Local(), "ssh://far", nil)
	require.NoError(t, err)
	far := &host.Host{Store: m.Store, Sandboxes: l, Streams: l, Images: fullStore{}, Secrets: m.Secrets, Near: near}
	site, ctx, ref := Site{far, m.Host}, t.Context(), host.Ref{Name: "dev"}
	config := spec.Config{Name: "dev", Image: "a", Secrets: []secret.Binding{binding}, Clones: []spec.CloneConfig{{Host: at("app"), Guest: "/app"}}}

	resolved, err := site.Resolve(ctx, config, "me")
	require.NoError(t, errors.Join(err, resolved.Problems.Err()))
	assert.Equal(t, []spec.Clone{{Host: at("app"), Guest: "/app"}}, resolved.Goal.Clones)
	assert.Empty(t, resolved.Goal.Files)
	assert.Empty(t, resolved.Goal.Passthrough)
	assert.Contains(t, resolved.Shell, home)

	for _, from := range []secret.Source{
		granted, {File: at("other")}, {File: at("key")}, {File: at("key"), OnHost: true}, {Env: "PRIVATE"},
		{Command: &secret.Command{Args: []string{"touch", at("ran")}, Dir: home, Timeout: time.Minute}},
	} {
		l.needs = append(l.needs, host.Need{Secret: new(from.KeptOn(true))})
	}
	l.needs = append(l.needs,
		host.Need{Place: &sandbox.Place{Clone: private}}, host.Need{Files: &sandbox.Files{All: []spec.File{key}}},
		host.Need{Fetch: &sandbox.Fetch{VM: "dev", Namespace: "dev", Clones: []spec.Clone{private}, Limit: time.Minute}},
		host.Need{Fetch: &sandbox.Fetch{VM: "dev", Namespace: "../../heads", Clones: resolved.Goal.Clones, Limit: time.Minute}},
	)
	values := func() (all string) {
		for _, answer := range l.answers {
			all += answer.Value
		}
		l.answers = nil
		return all
	}
	_, err = site.Apply(ctx, host.SandboxRequest{Ref: ref, Create: true, Spec: resolved.Goal.Spec}, spec.Config{})
	require.NoError(t, err)
	assert.Equal(t, "granted", values())
	_, err = Start(ctx, far, "dev")
	require.NoError(t, err)
	assert.Equal(t, "granted", values())
	_, err = Start(ctx, far, "another")
	require.NoError(t, err)
	assert.Empty(t, values())
	_, err = Fetch(ctx, far, "dev", "", 1<<20)
	require.NoError(t, err)
	_, err = Offer(ctx, far, "dev", "", "")
	require.ErrorContains(t, err, notGranted)
	_, err = Run(ctx, far, host.Command{Sandbox: "dev", Args: []string{"no-such-program"}})
	require.NoError(t, err, "it was tried on this machine")
	_, err = site.Remove(ctx, ref, config)
	require.NoError(t, err)
	assert.Empty(t, values())
	assert.Zero(t, l.entered)
	assert.NoFileExists(t, at("ran"))

	// The count would have shown it.
	l.needs = []host.Need{{Place: &sandbox.Place{Clone: resolved.Goal.Clones[0]}}}
	_, err = site.Apply(ctx, host.SandboxRequest{Ref: ref, Create: true, Spec: resolved.Goal.Spec}, spec.Config{})
	require.NoError(t, err)
	assert.NotZero(t, l.entered)
}

// fullStore has every image already.
type fullStore struct{ host.Images }

func (fullStore) Publish(context.Context, host.PublishRequest) *host.Exchange[host.ImageNeed, host.ImageAnswer, host.Published] {
	return host.Begin(func(func(host.ImageNeed, io.Writer) host.ImageAnswer) (host.Published, error) {
		return host.Published{}, nil
	})
}

func (fullStore) Remove(context.Context, host.Ref, bool) (host.Removal, error) {
	return host.Removal{}, nil
}
