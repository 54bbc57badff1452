package caller

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Site is where a resource's sandbox is.
type Site struct {
	*host.Host
	// Home is the provider's own host, which has the images and the records of the secrets.
	Home *host.Host
}

// At is the site of a sandbox on the provider's own host.
func At(h *host.Host) Site { return Site{h, h} }

func (s Site) borrows() bool { return s.Host != s.Home || s.IsCluster() }

// loans describe the secrets as the sandbox's store has them. The error tells of those that are left out.
func (s Site) loans(ctx context.Context, wanted spec.Spec) (loans []host.Loan, err error) {
	if !s.Far() && !s.borrows() {
		return nil, nil
	}
	for _, binding := range wanted.Secrets {
		if binding.Revision == "" {
			continue // The apply has yet to make it.
		}
		if from, failure := s.Home.Secrets.Source(ctx, binding); failure != nil {
			err = errors.Join(err, failure)
		} else {
			loans = append(loans, host.Loan{Name: binding.Name, Revision: binding.Revision, Source: from.KeptOn(s.Far())})
		}
	}
	return loans, err
}

// nearPart is a configuration as far as it needs no host.
func nearPart(config spec.Config, owner string) spec.Spec {
	wanted, _ := config.Check(owner)
	for i, c := range wanted.Clones {
		wanted.Clones[i].Host, _ = hostfile.Absolute("", c.Host) // A path that leads nowhere is granted in vain.
	}
	return wanted
}

// Apply brings a sandbox to the request's spec. earlier is the configuration in the state, and zero at a create.
func (s Site) Apply(ctx context.Context, request host.SandboxRequest, earlier spec.Config) (host.Outcome, error) {
	a := answerer{Site: s, sandbox: request.Name}
	err := s.prepare(ctx, &request, earlier, &a.grant)
	a.supply = func(ctx context.Context) error { return s.supply(ctx, request, a.grant) }
	if err == nil && !s.IsCluster() {
		err = a.supply(ctx)
	}
	var outcome host.Outcome
	if err == nil {
		outcome, err = a.finish(ctx, s.Sandboxes.Apply(ctx, request))
	} else if !request.Create {
		return outcome, errors.Join(err, s.Sandboxes.Fail(context.WithoutCancel(ctx), request, err.Error()))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), host.CleanupTimeout)
	defer cancel()
	if err != nil && request.Create {
		_ = s.releaseImage(ctx, request.Ref) // The next create of this sandbox takes the claim over.
	}
	if err == nil && s.Far() {
		var failure error
		if outcome.Shell, failure = s.leave(ctx, request.Ref, a.grant, host.Shell.Install); failure != nil {
			outcome.Warnings = append(outcome.Warnings, fmt.Sprintf("Its shell and the commands may not work on this machine until the next plan: %v", failure))
		}
	}
	return outcome, err
}

// prepare works out what the host may ask for, and the secrets that it borrows.
func (s Site) prepare(ctx context.Context, request *host.SandboxRequest, earlier spec.Config, g *grant) error {
	// Turning off needs no secret and no image.
	loans, err := s.loans(ctx, request.Spec)
	if err != nil && request.Spec.Enabled {
		return err
	}
	if *g = grantFor(request.Spec, loans); !request.Create && s.Far() {
		stored, _ := loadGrant(ctx, s.Host, request.Name) // This apply writes it anew.
		*g = g.after(grant{Clones: nearPart(earlier, request.Owner).Clones}).after(stored)
	}
	if request.Spec.Enabled && s.borrows() {
		request.Loans = loans
	}
	return nil
}

// supply gives the sandbox's store what a boot needs from elsewhere. A cluster asks for it once it has a pod.
func (s Site) supply(ctx context.Context, request host.SandboxRequest, g grant) error {
	if !request.Spec.Enabled {
		return nil
	}
	store := Site{s.Of(request.Name), s.Home}
	if err := g.pass(ctx, store.Host); err != nil || !s.borrows() {
		return err
	}
	return store.bringImage(ctx, request.Ref, request.Spec)
}

// leave writes what this machine keeps of a sandbox on another, and gives the path of its shell.
func (s Site) leave(ctx context.Context, ref host.Ref, g grant, install func(host.Shell, context.Context) error) (string, error) {
	store, err := s.Identify(ctx)
	shell := s.Near.Shell(store, ref)
	if err != nil {
		return shell.Path(), err
	}
	return shell.Path(), errors.Join(g.save(s.Host, store, ref.Name), install(shell, ctx))
}

// Remember is for the refresh of a sandbox on another machine. It lets this machine's commands reach
// that sandbox, although another runner may have applied it, and gives the path of its shell.
func (s Site) Remember(ctx context.Context, ref host.Ref, config spec.Config) (shell string, err error) {
	applied := nearPart(config, ref.Owner)
	loans, _ := s.loans(ctx, applied)             // A source that cannot be told is not granted.
	stored, _ := loadGrant(ctx, s.Host, ref.Name) // It is written anew.
	return s.leave(ctx, ref, grantFor(applied, loans).after(stored), host.Shell.Mend)
}

// Shell gives the path of a shell for a sandbox on another machine, whoever has made that sandbox.
func (s Site) Shell(ctx context.Context, ref host.Ref) (string, error) {
	store, err := s.Identify(ctx)
	if err != nil {
		return "", err
	}
	shell := s.Near.Shell(store, ref)
	return shell.Path(), shell.Mend(ctx)
}

// Remove deletes a sandbox, once the work in its clones is here. config is that in the state.
func (s Site) Remove(ctx context.Context, ref host.Ref, config spec.Config) (host.Outcome, error) {
	// What is wrong with the arguments on this host is no reason to keep the sandbox.
	last, err := s.Resolve(ctx, config, ref.Owner)
	if err != nil {
		return host.Outcome{}, err
	}
	// This comes first, because nothing comes back for a sandbox that is gone. Its disk keeps the image until then.
	if err := s.releaseImage(ctx, ref); err != nil {
		return host.Outcome{}, err
	}
	stored, _ := loadGrant(ctx, s.Host, ref.Name) // The state has all that a destroy usually needs.
	a := answerer{Site: s, sandbox: ref.Name, grant: grant{Clones: last.Goal.Clones}.after(stored)}
	outcome, err := a.finish(ctx, s.Sandboxes.Remove(ctx, ref, last.Goal.Spec))
	if err == nil && s.Far() {
		// A shell that stays finds no sandbox, and refuses too.
		facts, _ := s.Describe(ctx)
		_ = errors.Join(s.Near.Files().Remove(grantPath(s.Host, facts.Location, ref.Name)), s.Near.Shell(facts.Location, ref).Retire(ctx))
	}
	return outcome, err
}

// Start brings a sandbox back to its last apply.
func Start(ctx context.Context, h *host.Host, sandbox string) (host.Outcome, error) {
	g, err := loadGrant(ctx, h, sandbox)
	a := answerer{Site: At(h), sandbox: sandbox, grant: g, supply: func(ctx context.Context) error { return g.pass(ctx, h.Of(sandbox)) }}
	if err == nil && !h.IsCluster() {
		err = a.supply(ctx)
	}
	if err != nil {
		return host.Outcome{}, err
	}
	return a.finish(ctx, h.Sandboxes.Start(ctx, sandbox))
}

// Restore gives a sandbox the disk and the volumes of a backup.
func Restore(ctx context.Context, h *host.Host, sandbox string, from io.Reader, replace bool) (host.Outcome, error) {
	g, err := loadGrant(ctx, h, sandbox)
	if err != nil {
		return host.Outcome{}, err
	}
	return answerer{Site: At(h), sandbox: sandbox, grant: g}.finish(ctx, h.Backups.Restore(ctx, sandbox, from, replace))
}
