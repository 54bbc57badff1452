// Package caller does the part of a sandbox's life that belongs to the machine where Terraform or the
// command line runs. That machine has the secrets' sources, the repositories and the user's name in git.
package caller

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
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

// Finish answers the needs of a change to the named sandbox, until that change has ended. If the sandbox
// then runs, it sees to it that the monitor does too.
func Finish(ctx context.Context, h *host.Host, sandbox string, change *host.Change) (host.Outcome, error) {
	environments := map[string][]string{}
	outcome, err := FinishWith(ctx, h, sandbox, change, func(from secret.Source) (source.Value, secret.Reader, error) {
		reader, env := source.Surroundings(from)
		if env != nil {
			environments[reader.Environment] = env
		}
		value, err := source.Read(ctx, from)
		return value, reader, err
	})
	if outcome.VMStatus == microvm.StatusRunning {
		if err := h.Monitor.Ensure(context.WithoutCancel(ctx), environments); err != nil {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("The monitor could not be started, so nothing renews its tokens or starts it after a crash: %v", err))
		}
	}
	return outcome, err
}

// Secrets gives a source's value, and says who has read it.
type Secrets func(secret.Source) (source.Value, secret.Reader, error)

// FinishWith is Finish for a caller that has the secrets' values from elsewhere. It starts no monitor.
func FinishWith(ctx context.Context, h *host.Host, sandbox string, change *host.Change, secrets Secrets) (host.Outcome, error) {
	return host.Serve(change, func(need host.Need, _ io.Writer) host.Answer {
		ctx := ctx
		if need.Cleanup {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
			defer cancel()
		}
		answer, err := serve(ctx, guest{h, sandbox, true}, need, secrets)
		if err != nil {
			answer.Error = err.Error()
		}
		return answer
	})
}

func serve(ctx context.Context, g guest, need host.Need, secrets Secrets) (answer host.Answer, err error) {
	switch {
	case need.Secret != nil:
		value, reader, err := secrets(*need.Secret)
		return host.Answer{Value: value.Text, Delivery: secret.Delivery{Reader: reader, At: value.At, Due: value.Due}}, err
	case need.Author != nil:
		answer.Author = author(ctx, *need.Author)
	case need.Find != nil:
		err = clone.Spec(*need.Find).Find(ctx)
	case need.Place != nil:
		placed, err := clone.Spec(need.Place.Clone).Place(ctx, g, clone.Wishes{Git: need.Place.Git, Withholds: guardOf(g.host).Withholds})
		return host.Answer{Made: placed.Made, Warnings: placed.Warnings, Author: placed.Author}, err
	case need.Files != nil:
		answer.Warnings, err = copyFiles(ctx, g, need.Files.All)
	case need.Fetch != nil:
		_, answer = fetch(ctx, g.host, need, clone.DefaultMaxBytes)
	}
	return answer, err
}

func fetch(ctx context.Context, h *host.Host, need host.Need, maxBytes int64) (reports []clone.Report, answer host.Answer) {
	ctx, cancel := context.WithTimeoutCause(ctx, need.Fetch.Limit, fmt.Errorf("it took more than %s", need.Fetch.Limit.Round(time.Second)))
	defer cancel()
	reports = clone.Fetch(ctx, guest{h, need.Fetch.VM, !need.Fetch.Unlocked}, need.Fetch.Namespace, need.Fetch.Clones, maxBytes)
	for _, report := range reports {
		answer.Fetched = append(answer.Fetched, describe(report))
	}
	return reports, answer
}

func describe(report clone.Report) host.Fetched {
	fetched := host.Fetched{Clone: spec.Clone(report.Clone)}
	if len(report.Saved) > 0 {
		fetched.Saved = []string{fmt.Sprintf("The work in %s is saved in %s, as %s.", report.Guest, report.Host, report.Refs())}
	}
	for _, failure := range report.Failures {
		fetched.Unsaved = append(fetched.Unsaved, report.Guest+": "+failure)
	}
	return fetched
}

// ReadSecret reads a source for a host. The error may be source.ErrUnavailable, and the Reading is then still of use.
func ReadSecret(ctx context.Context, from secret.Source) (host.Reading, error) {
	value, err := source.Read(ctx, from)
	if err != nil {
		return host.Reading{Source: from, Failure: err.Error()}, err
	}
	return host.Reading{Source: from, Value: value.Text}, nil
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
