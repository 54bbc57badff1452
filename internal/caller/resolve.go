package caller

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/files"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Resolve checks a Config by itself, its mounts against the host, and its clones and files against this machine. It changes nothing.
func (s Site) Resolve(ctx context.Context, config spec.Config, owner string) (host.Resolution, error) {
	wanted, k := config.Check(owner)
	switch {
	case s.IsCluster():
		config.CheckCluster(k, wanted)
	case s.Far():
		config.CheckFar(k)
	default:
		config.CheckOffCluster(k)
	}
	// The apply reports a secret that is missing. A plan hands no value on.
	loans, _ := s.loans(ctx, wanted)
	for i := range loans {
		loans[i].Source.Value = ""
	}
	own := k.Problems
	r, err := s.Sandboxes.Resolve(ctx, host.ResolveRequest{Spec: wanted, Owner: owner, Mounts: config.Mounts, Checker: *k, Loans: loans})
	if err != nil {
		return r, err
	}
	if k.Problems = r.Problems; s.Far() {
		for i, problem := range k.Problems {
			if problem.Path.Root() == "mounts" && !slices.Contains(own, problem) {
				k.Problems[i].Message = lexical.PlainText(problem.Message) + " (on the sandbox's host)"
			}
		}
		r = believed(r, wanted, owner, loans)
		facts, _ := s.Describe(ctx) // The host has just answered.
		r.Shell = s.Near.Shell(facts.Location, host.Ref{Name: wanted.Name, Claim: claim.Claim{Owner: owner}}).Path()
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// A Place keeps what it has searched for hard links, so each mount is located once.
	mounted := map[microvm.Mount]*hostfile.Place{}
	for _, mount := range r.Goal.Mounts {
		if !s.Far() && len(r.Goal.Clones)+len(r.Goal.Files) > 0 && mount.Host != "" && !mount.ReadOnly {
			mounted[mount] = hostfile.Locate(mount.Host)
		}
	}
	for i := range r.Goal.Clones {
		at, c := strict.Path("clones").Index(i), &r.Goal.Clones[i]
		var err error
		c.Host, err = hostfile.Absolute("", c.Host)
		if k.Add(at.Key("host"), err); !r.Goal.Enabled || !k.Known("", "enabled") || k.Touch(at) || !k.Known(at, "host", "guest", "ref") {
			continue
		}
		if checkApart(ctx, k, at, *c, r.Goal.Mounts, mounted); !k.Touch(at) {
			checkRepository(ctx, k, at, *c, r)
		}
	}
	resolveFiles(sync.OnceValue(func() files.Guard { return s.guard(ctx, grantFor(wanted, loans).Sources) }), k, &r, mounted)
	r.Problems = k.Problems
	return r, nil
}

// believed keeps of another machine's resolution what is that machine's to say. All that names something here stays as we wrote it.
func believed(said host.Resolution, wanted spec.Spec, owner string, loans []host.Loan) host.Resolution {
	wanted.Mounts = said.Goal.Mounts
	unset := slices.DeleteFunc(slices.Clone(wanted.Passthrough), func(name string) bool { _, set := os.LookupEnv(name); return set })
	r := host.Resolution{Goal: plan.Goal{Spec: wanted, Owner: owner, CADir: said.Goal.CADir, Unset: unset}, Warnings: said.Warnings, Given: said.Given, SecretFiles: map[string]string{}}
	for _, loan := range loans {
		if loan.Source.Away && loan.Source.Path() != "" {
			r.SecretFiles[loan.Name] = loan.Source.Path()
		}
	}
	return r
}

func checkRepository(ctx context.Context, k *spec.Checker, at strict.Path, c spec.Clone, r host.Resolution) {
	// The guest's clone outlives the host's branch, and even its repository.
	if !slices.Contains(r.Given, c) {
		key, err := clone.Spec(c).Check(ctx)
		k.Add(at.Key(key), err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.SecretFiles)) {
		if file := r.SecretFiles[name]; isCommitted(ctx, file, clone.Spec(c)) {
			k.Addf(at, "would show the guest %s, the value of the secret %s, because that file has been committed: keep a new value in a file outside the repository", file, name)
		}
	}
}

// isCommitted reports whether the clone's history has file, under any name that it has in the checkout.
func isCommitted(ctx context.Context, file string, c clone.Spec) bool {
	checkout := hostfile.Locate(c.Host)
	return slices.ContainsFunc(hostfile.Locate(file).NamesIn(checkout), func(name string) bool { return c.Holds(ctx, filepath.Join(checkout.Path, name)) })
}

// checkApart refuses a mount that would join the guest's clone to the host again.
func checkApart(ctx context.Context, k *spec.Checker, at strict.Path, c spec.Clone, mounts []microvm.Mount, mounted map[microvm.Mount]*hostfile.Place) {
	var closest microvm.Mount
	for _, mount := range mounts {
		if mounted[mount] != nil && writesRepository(ctx, mounted[mount], c.Host) {
			k.Addf(at.Key("host"), "the guest could write this repository through the mount of %s: remove that mount, or make it read-only", mount.Host)
		}
		if lexical.Within(c.Guest, mount.Guest) && len(mount.Guest) > len(closest.Guest) {
			closest = mount
		}
	}
	if closest.Host != "" || closest.ReadOnly {
		k.Addf(at.Key("guest"), "%s lies in what is mounted at %s, and a clone needs the guest's own disk or a writable volume: choose another path", c.Guest, closest.Guest)
	}
}

// writesRepository reports whether a writable mount reaches a checkout's repository. git trusts what it reads in
// .git, so git is asked only after the paths have shown that the guest cannot write there.
func writesRepository(ctx context.Context, mounted *hostfile.Place, checkout string) bool {
	if dotGit := hostfile.Locate(filepath.Join(checkout, ".git")); dotGit.Overlaps(mounted) || dotGit.LinkIn(mounted) != "" {
		return true
	}
	gitDir, err := clone.GitDir(ctx, checkout)
	return err == nil && (hostfile.Locate(gitDir).Overlaps(mounted) || hostfile.Locate(filepath.Join(gitDir, "config")).HardLinksIn(mounted) != nil)
}
