package secret

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const optionsVersion = 1

// Binding hands a secret to a sandbox. It keeps these four fields for good, because a module's
// object variable would silently drop a fifth. Anything new goes into Options.
type Binding struct {
	Name     string   `yaml:"name" json:"name" doc:"The secret's name."`
	Hosts    []string `yaml:"hosts" json:"hosts" doc:"The hosts that receive the value."`
	Options  string   `yaml:"options" json:"options" doc:"Its other settings, as versioned JSON."`
	Revision Revision `yaml:"revision" json:"revision" doc:"Names the value, and reveals nothing of it."`
}

// Origin tells the user where a binding comes from, since nobody writes one by hand.
func (Binding) Origin() string {
	return "the binding of an msb_secret, such as msb_secret.github.binding"
}

// Revision is SECRET.VALUE: a random ID of the secret, and a random one of its present value. If the secret's
// record is on another machine, a seal of its source follows, so that machine cannot name another source.
type Revision string

var revisionPattern = lexical.Pattern(`^[a-z2-7]{16}\.[a-z2-7]{10}(\.[0-9a-f]{32})?$`)

// Bare is r without its seal, as a store has it.
func (r Revision) Bare() Revision {
	parts := strings.Split(string(r), ".")
	return Revision(strings.Join(parts[:min(len(parts), 2)], "."))
}

// Sealed is r with the seal of a source.
func (r Revision) Sealed(from Source) Revision { return r.Bare() + Revision("."+from.seal()) }

// CheckSeal refuses a source that another machine has on record, unless the binding was sealed with it.
func (b Binding) CheckSeal(from Source, host string) error {
	if b.Revision.Sealed(from) != b.Revision {
		return fmt.Errorf("the host %s has another source on record for the secret %s than its msb_secret gave it, so nothing was read. Apply that msb_secret again", host, b.Name)
	}
	return nil
}

// Following is the revision that a store has now, with r's seal.
func (r Revision) Following(current Revision) Revision { return current.Bare() + r[len(r.Bare()):] }

// ID is the part that stays the same for the secret's life.
func (r Revision) ID() string {
	id, _, _ := strings.Cut(string(r), ".")
	return id
}

// Check refuses a revision that no secret can have. Its ID names a file.
func (r Revision) Check() error {
	if !revisionPattern().MatchString(string(r)) {
		return errors.New("that is not the revision of an msb_secret: pass its binding attribute whole")
	}
	return nil
}

type options struct {
	Version     int           `json:"version"`
	Headers     bool          `json:"headers"`
	Query       bool          `json:"query,omitempty"`
	Body        bool          `json:"body,omitempty"`
	Passthrough []string      `json:"passthrough_hosts,omitempty"`
	GitUser     string        `json:"git_user,omitempty"`
	NeedsCaller bool          `json:"renewed_by_caller,omitempty"`
	Kubernetes  KubernetesKey `json:"from_kubernetes,omitempty"`
}

// git gives the user's name to a shell.
var gitUserPattern = lexical.Pattern(`^[a-z0-9-]*$`)

// Bind makes the binding for one revision of a secret.
func Bind(use Use, revision Revision) Binding {
	text, _ := json.Marshal(options{optionsVersion, use.Headers, use.Query, use.Body, use.Passthrough, use.GitUser, use.NeedsCaller, use.Kubernetes}) // plain data cannot fail
	return Binding{Name: use.Name, Hosts: use.Hosts, Options: string(text), Revision: revision}
}

// Use checks a binding as strictly as a Config, since anyone can write one. Paths in the
// problems start at the binding's own fields.
func (b Binding) Use() (Use, strict.Problems) {
	var o options
	optionsErr := strict.DecodeVersioned(b.Options, optionsVersion, &o)
	if optionsErr == nil && !gitUserPattern().MatchString(o.GitUser) {
		optionsErr, o.GitUser = errors.New("git_user is not a plain name"), ""
	}
	use, problems := normalise(Use{GitUser: o.GitUser, NeedsCaller: o.NeedsCaller, Kubernetes: o.Kubernetes, Secret: microvm.Secret{
		Name: b.Name, Hosts: spelt(b.Hosts), Passthrough: spelt(o.Passthrough), Headers: o.Headers || optionsErr != nil, Query: o.Query, Body: o.Body,
	}})
	if optionsErr != nil {
		problems.Addf("options", "are not those of an msb_secret (%v): pass its binding attribute whole", optionsErr)
	}
	if err := b.Revision.Check(); err != nil {
		problems.Addf("revision", "%v", err)
	}
	return use, problems
}

func spelt(hosts []string) (texts []string) {
	for _, host := range hosts {
		texts = append(texts, egress.SpellHost(host))
	}
	return texts
}
