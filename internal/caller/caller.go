// Package caller does the part of a sandbox's life that belongs to the machine where Terraform or the
// command line runs. That machine has the secrets' sources, the repositories and the user's name in git.
package caller

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// gitTimeout is for the calls of git that read next to nothing.
const gitTimeout = 3 * time.Minute

// heldValue names the one variable under which the monitor on another machine holds a value, to start its sandbox after a crash.
const heldValue = "MSBTF_HELD_VALUE="

// answerer serves the needs of one change to a sandbox.
type answerer struct {
	Site
	sandbox string
	// grant counts only for a host on another machine.
	grant grant
	// into, if set, is the repository that gets the work of every clone.
	into string
	// supply, if set, answers Need.Pod.
	supply func(context.Context) error
}

// finish answers the needs of a change, until that has ended. If the sandbox then runs, it sees to it that the monitor does too.
func (a answerer) finish(ctx context.Context, change *host.Change) (host.Outcome, error) {
	environments := map[string][]string{}
	if a.IsCluster() {
		// A fleet has too many pods to keep a connection to each.
		defer func() { _ = a.Of(a.sandbox).Close() }()
	}
	outcome, err := a.serveAll(ctx, change, func(from secret.Source) (source.Value, secret.Reader, error) {
		if from.Away && !a.Far() {
			return source.Value{}, secret.Reader{}, errElsewhere(from, a.sandbox)
		}
		value, err := source.Read(ctx, from)
		reader, env := source.Surroundings(from)
		// Another machine gets the value, and none of this one's variables.
		if a.Far() {
			env = []string{heldValue + value.Text}
			reader = secret.Reader{Environment: source.NameOf(env)}
		}
		if env != nil {
			environments[reader.Environment] = env
		}
		return value, reader, err
	})
	if outcome.VMStatus == microvm.StatusRunning {
		if err := a.Of(a.sandbox).EnsureMonitor(context.WithoutCancel(ctx), environments); err != nil {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("The monitor could not be started, so nothing renews its tokens or starts it after a crash: %v", err))
		}
	}
	return outcome, err
}

func errElsewhere(from secret.Source, sandbox string) error {
	return fmt.Errorf("%w: it comes from %s on the machine that applied it. There, run terraform apply, or: msbtf start --host ADDRESS %s. "+
		"With on_host = true, or on a cluster with from_kubernetes, the sandbox's host could read it for itself", ErrNeedsUser, from, sandbox)
}

// Secrets gives a source's value, and says who has read it.
type Secrets func(secret.Source) (source.Value, secret.Reader, error)

// FinishWith answers the needs of a change on this machine, for a caller that has the secrets' values from elsewhere. It starts no monitor.
func FinishWith(ctx context.Context, h *host.Machine, sandbox string, change *host.Change, secrets Secrets) (host.Outcome, error) {
	return answerer{Site: At(h.Host), sandbox: sandbox}.serveAll(ctx, change, secrets)
}

func (a answerer) serveAll(ctx context.Context, change *host.Change, secrets Secrets) (host.Outcome, error) {
	var turn sync.Mutex
	return host.Serve(change, func(need host.Need, _ io.Writer) host.Answer {
		turn.Lock()
		defer turn.Unlock()
		ctx := ctx
		if need.Cleanup {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
			defer cancel()
		}
		answer, _ := a.serve(ctx, need, secrets, clone.DefaultMaxBytes)
		return answer
	})
}

// serve also gives the reports of a fetch.
func (a answerer) serve(ctx context.Context, asked host.Need, secrets Secrets, maxBytes int64) (answer host.Answer, reports []clone.Report) {
	need, g := asked, guest{a.Of(a.sandbox), a.sandbox, true}
	var err error
	if a.Far() {
		if need, err = a.grant.admit(a.sandbox, asked); err != nil && asked.Fetch != nil {
			return asked.Unanswered(err.Error()), nil
		}
	}
	switch {
	case asked.Pod && a.IsCluster() && a.supply != nil:
		err = a.supply(ctx)
	case need.Secret != nil:
		var value source.Value
		value, answer.Delivery.Reader, err = secrets(*need.Secret)
		answer.Value, answer.Delivery.At, answer.Delivery.Due = value.Text, value.At, value.Due
	case need.Author != nil:
		answer.Author = author(ctx, *need.Author)
	case need.Find != nil:
		err = clone.Spec(*need.Find).Find(ctx)
	case need.Place != nil:
		var placed clone.Placement
		placed, err = clone.Spec(need.Place.Clone).Place(ctx, g, clone.Wishes{Git: need.Place.Git, Withholds: a.guard(ctx, a.grant.Sources).Withholds})
		answer = host.Answer{Made: placed.Made, Warnings: placed.Warnings, Author: placed.Author}
	case need.Files != nil:
		answer.Warnings, err = copyFiles(ctx, g, a.guard(ctx, a.grant.Sources), need.Files.All)
	case need.Fetch != nil:
		return a.fetch(ctx, need, maxBytes)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return answer, reports
}

// ReadSecret reads a source for a host. The error may be source.ErrUnavailable, and the Reading is then still of use.
func ReadSecret(ctx context.Context, from secret.Source) (host.Reading, error) {
	if from.OnHost {
		return host.Reading{Source: from}, nil
	}
	value, err := source.Read(ctx, from)
	if err != nil {
		return host.Reading{Source: from, Failure: err.Error()}, err
	}
	return host.Reading{Source: from, Value: from.Proof(value.Text)}, nil
}

// author fills in the name and the address of this machine's user.
func author(ctx context.Context, given spec.GitIdentity) spec.GitIdentity {
	if given.Name == "" {
		given.Name = gitSetting(ctx, "user.name")
	}
	if given.Email == "" {
		given.Email = gitSetting(ctx, "user.email")
	}
	return given
}

// gitSetting is empty where this machine has no git, or no such setting.
func gitSetting(ctx context.Context, key string) string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// No repository is read, because a guest may have written its settings.
	cmd := exec.CommandContext(ctx, "git", "--git-dir=/dev/null", "config", "--get", key)
	var out strings.Builder
	cmd.Stdout, cmd.WaitDelay = &out, time.Second
	_ = child.Run(ctx, cmd, child.Ending{Signal: syscall.SIGKILL})
	return strings.TrimSpace(out.String())
}
