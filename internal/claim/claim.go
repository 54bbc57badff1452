// Package claim says who holds an object: an image, a sandbox, a volume, a secret or a policy's
// file. Each kind keeps a Claim with its object, and asks here before it changes one.
package claim

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// Claim is kept with an object, and in the state of the resource that holds it.
type Claim struct {
	// Owner is a configuration's name. Several states, and all of their resources, can have the same one.
	Owner string `json:"owner"`
	// Holder is one resource's own. It is empty once that has let go of an object that had to stay.
	Holder string `json:"holder"`
}

// NewHolder is random, and safe as a file's name.
func NewHolder() string { return strings.ToLower(rand.Text()[:16]) }

// importedPrefix starts a holder that got its object by an import.
const importedPrefix = "imported-"

// Import gives the claim of a resource that imports an object. It refuses what its owner has imported
// before: `terraform test` runs an import block that was left in place, and then destroys what it got.
func (r *Registry) Import(object Object, owner string, found Claim) (Claim, error) {
	if found.Owner == owner && strings.HasPrefix(found.Holder, importedPrefix) && !r.TakeOver {
		return Claim{}, fmt.Errorf("the %s %q has been imported before, and that resource still holds it. Remove the import block, which `terraform test` runs too. "+
			"If that resource's state is lost, set take_over = true in the provider for one apply", object.Kind, object.Name)
	}
	return Claim{Owner: owner, Holder: importedPrefix + NewHolder()}, nil
}

// Unknown is the holder of an object that Terraform made, and that does not say for which resource.
const Unknown = "unknown"

// Kind is a kind of object, in the words of a message.
type Kind string

// The kinds.
const (
	Image      Kind = "image"
	Alias      Kind = "alias"
	Sandbox    Kind = "sandbox"
	Volume     Kind = "volume"
	Secret     Kind = "secret"
	PolicyFile Kind = "policy file"
)

// Object is one thing that can be held.
type Object struct {
	Kind Kind
	Name string
}

// Claimant is a resource that acts on an object.
type Claimant struct {
	Claim
	// Predecessor is who held the object when the user imported it, or when this resource took it.
	Predecessor string
	// registry is nil for a claimant that neither takes over nor finishes another's create.
	registry *Registry
}

// Holds reports whether found is c's. Nothing else permits a removal.
func (c Claimant) Holds(found Claim) bool {
	return found.Holder != "" && (found.Holder == c.Holder || found.Holder == c.Predecessor)
}

// Inherits reports whether found is what a create of the same owner left, when it was killed or failed.
func (c Claimant) Inherits(found Claim) bool {
	return c.registry != nil && c.registry.abandoned(c.Owner, found.Holder)
}

// TakesOver reports whether the user has told c to take found. No resource takes what another has just made.
func (c Claimant) TakesOver(found Claim) bool {
	return c.registry != nil && c.registry.TakeOver && !c.registry.madeHere(found.Holder)
}

// Acquire gives a *Conflict unless c may make found its own.
func (c Claimant) Acquire(object Object, found Claim) error {
	released := found.Holder == "" && found.Owner == c.Owner
	if c.Holds(found) || released || c.Inherits(found) || c.TakesOver(found) {
		return nil
	}
	return c.Conflict(object, found)
}

// Conflict refuses an object that is not c's. found is zero if Terraform did not make it.
func (c Claimant) Conflict(object Object, found Claim) *Conflict {
	conflict := &Conflict{Object: object, Found: found, sameOwner: found.Owner == c.Owner}
	if c.registry != nil {
		conflict.sameRun, conflict.importSuffix = c.registry.madeHere(found.Holder), c.registry.ImportSuffix
	}
	return conflict
}

// Conflict is an object that another holds.
type Conflict struct {
	Object
	Found              Claim
	sameOwner, sameRun bool
	importSuffix       string
	// awaited means that the holder has had its time to go.
	awaited bool
}

// SameOwner reports whether the holder may be a resource that this very apply destroys.
func (c *Conflict) SameOwner() bool { return c.sameOwner }

func (c *Conflict) Error() string {
	what, other := fmt.Sprintf("the %s %q", c.Kind, c.Name), "Choose another name"
	switch c.Kind {
	case Alias:
		other = "Choose another alias, or remove it with: msb image rm " + c.Name + "\n"
	case PolicyFile:
		other = "Choose another path"
	}
	if !strings.HasSuffix(other, "\n") {
		other += ". "
	}
	switch {
	case c.sameRun:
		return fmt.Sprintf("%s is declared twice in this configuration. %s", what, strings.TrimSpace(other))
	case c.Found == Claim{}:
		return strings.TrimSpace(fmt.Sprintf("%s was not made by Terraform, so it is left alone. %s%s", what, other, c.importAdvice("If it should be this resource's, import it")))
	case c.sameOwner:
		what += " is held by another resource: one of this configuration, or one in another state, such as the state that `terraform test` runs beside"
	default:
		what += fmt.Sprintf(" belongs to the owner %q", c.Found.Owner)
	}
	return strings.TrimSpace(fmt.Sprintf("%s. It is left alone. %sIf that resource's state is lost, set take_over = true in the provider for one apply. %s",
		what, other, c.importAdvice("Or import it")))
}

func (c *Conflict) importAdvice(lead string) string {
	if c.Kind != Sandbox && c.Kind != Volume {
		return ""
	}
	// A provider is not told its resources' addresses. The names of these two kinds need no escapes.
	label := strings.ReplaceAll(c.Name, ".", "_")
	if label[0] <= '9' {
		label = "_" + label
	}
	return fmt.Sprintf("%s with this block, and remove the block after the apply:\n\n  import {\n    to = msb_%s.%s # Correct this to the resource's address.\n    id = %q\n  }", lead, c.Kind, label, c.Name+c.importSuffix)
}
