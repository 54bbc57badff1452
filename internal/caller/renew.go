package caller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

// ErrNeedsUser marks a source that cannot be read until a user runs a command.
var ErrNeedsUser = errors.New("the value is not available")

// ReadAgain reads a supply as its last reader did, and never as another account. held are that reader's
// variables, and nil where they are lost. env are those that the read had.
func ReadAgain(ctx context.Context, supply host.Supply, held []string) (value source.Value, env []string, err error) {
	switch env = held; {
	case supply.Obstacle != "":
		return value, nil, errors.New(supply.Obstacle)
	case supply.Source.Away && len(held) == 1:
		return source.Value{Text: strings.TrimPrefix(held[0], heldValue), At: time.Now().Round(0)}, env, nil
	case supply.Source.Away:
		return value, nil, errElsewhere(supply.Source, supply.Sandbox)
	case held == nil && supply.Source.Env != "":
		return value, nil, fmt.Errorf("%w: it comes from %s, which is stored nowhere. Export it, and run: msbtf start %s", ErrNeedsUser, supply.Source, supply.Sandbox)
	case held == nil:
		if env, err = source.Restore(supply.Source, supply.Reader); err != nil {
			return value, nil, fmt.Errorf("%w: %w. In a shell like that of the apply, run `msbtf refresh %s`, or `msbtf start %[3]s` if it is off", ErrNeedsUser, err, supply.Sandbox)
		}
	}
	value, err = source.ReadIn(ctx, supply.Source, env)
	return value, env, err
}

// RenewalOf is the result of ReadAgain, for the host.
func RenewalOf(supply host.Supply, value source.Value, err error) host.Renewal {
	renewal := host.Renewal{
		Secret: supply.Binding.Name, Value: value.Text,
		Delivery: secret.Delivery{Revision: supply.Binding.Revision, Reader: supply.Reader, At: value.At, Due: value.Due},
	}
	if err != nil {
		limit, _ := errors.AsType[source.RateLimit](err)
		renewal.Failure, renewal.Wait, renewal.Delivery.At = err.Error(), limit.Wait, time.Now()
	}
	return renewal
}

// Renewed is one secret of one sandbox.
type Renewed struct {
	Sandbox string `json:"sandbox"`
	Secret  string `json:"secret"`
	// Next is when the monitor renews it again.
	Next time.Time `json:"next"`
}

// Refresh renews the secrets of the named sandbox now, or else the secret of that name in every sandbox that runs.
func Refresh(ctx context.Context, h *host.Machine, name string) (renewed []Renewed, err error) {
	supplies, err := suppliesNamed(ctx, h, name)
	if err != nil {
		return nil, err
	}
	environments, read := map[string][]string{}, map[string]host.Renewal{}
	for _, supply := range supplies {
		key := SameRead(supply)
		if _, done := read[key]; !done {
			value, env, err := ReadAgain(ctx, supply, nil)
			// The user may just have logged in again, so the monitor goes on with these variables.
			if supply.Source.Command != nil && err == nil {
				supply.Reader.Environment = source.NameOf(env)
				environments[supply.Reader.Environment] = env
			}
			read[key] = RenewalOf(supply, value, err)
		}
		if failure := h.Monitor.RenewNow(ctx, supply.Sandbox, read[key]); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s of %s keeps its old value: %w", supply.Binding.Name, supply.Sandbox, failure))
		} else {
			renewed = append(renewed, Renewed{supply.Sandbox, supply.Binding.Name, read[key].Delivery.Due})
		}
	}
	return renewed, errors.Join(err, h.EnsureMonitor(ctx, environments))
}

// SameRead is the same for the supplies that one read serves.
func SameRead(supply host.Supply) string {
	return fmt.Sprintf("%s %q %q", supply.Binding.Revision, supply.Reader.Settings, supply.Reader.Logins)
}

func suppliesNamed(ctx context.Context, h *host.Machine, name string) (found []host.Supply, err error) {
	sandboxes, err := h.Sandboxes.Names(ctx)
	isSandbox := slices.Contains(sandboxes, name)
	if isSandbox {
		sandboxes = []string{name}
	}
	for _, sandbox := range sandboxes {
		supplies, failure := h.Monitor.Supplies(ctx, sandbox)
		err = errors.Join(err, failure)
		for _, supply := range supplies {
			if (supply.Source.Renews() || supply.Obstacle != "") && (isSandbox || (supply.Binding.Name == name && supply.SetUp)) {
				found = append(found, supply)
			}
		}
	}
	switch {
	case err != nil || len(found) > 0:
		return found, err
	case isSandbox:
		return nil, errors.New("none of its secrets has refresh or github_app. To give any other a new value, run terraform apply")
	}
	return nil, errors.New("no sandbox has that name, and none runs with a secret of that name that has refresh or github_app. See `msbtf ls`")
}
