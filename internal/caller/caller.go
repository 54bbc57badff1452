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
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// gitTimeout is for the calls of git that read next to nothing.
const gitTimeout = 3 * time.Minute

// Finish answers the needs of a change to the named sandbox, until that change has ended.
func Finish(ctx context.Context, h *host.Host, sandbox string, change *host.Change) (host.Outcome, error) {
	return host.Serve(change, func(need host.Need, _ io.Writer) host.Answer {
		ctx := ctx
		if need.Cleanup {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
			defer cancel()
		}
		answer, err := serve(ctx, h, sandbox, need)
		if err != nil {
			answer.Error = err.Error()
		}
		return answer
	})
}

func serve(ctx context.Context, h *host.Host, sandbox string, need host.Need) (answer host.Answer, err error) {
	switch {
	case need.Secret != nil:
		answer.Value, err = source.Read(ctx, *need.Secret)
	case need.Author != nil:
		answer.Author = author(ctx, *need.Author)
	case need.Find != nil:
		err = clone.Spec(*need.Find).Find(ctx)
	case need.Place != nil:
		placed, err := clone.Spec(*need.Place).Place(ctx, guest{h, sandbox, true})
		return host.Answer{Made: placed.Made, Warnings: placed.Warnings}, err
	case need.Fetch != nil:
		ctx, cancel := context.WithTimeoutCause(ctx, need.Fetch.Limit, fmt.Errorf("it took more than %s", need.Fetch.Limit.Round(time.Second)))
		defer cancel()
		for _, report := range clone.Fetch(ctx, guest{h, need.Fetch.VM, true}, need.Fetch.Namespace, need.Fetch.Clones, clone.DefaultMaxBytes) {
			answer.Fetched = append(answer.Fetched, describe(report))
		}
	}
	return answer, err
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
	return host.Reading{Source: from, Value: value}, nil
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
