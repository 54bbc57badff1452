package sandbox

import (
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
)

// ownerLabel cannot name the holder too, because msb changes a label only at a restart.
const ownerLabel = "terraform.owner"

// Object names a sandbox in a claim.
func Object(name string) claim.Object { return claim.Object{Kind: claim.Sandbox, Name: name} }

// Identity says who is asking about which sandbox.
type Identity struct {
	Name string
	// Claimant has no holder while a new resource is planned.
	claim.Claimant
	// Adopt is the creation time of a VM that the user has imported or taken over, whoever made it.
	Adopt string
}

func (r *record) identity() Identity {
	return Identity{Name: r.Spec.Name, Claimant: claim.Claimant{Claim: r.Claim}}
}

func (id Identity) holds(r *record) bool { return r != nil && id.Holds(r.Claim) }

// owns reports whether vm is id's. r is the record of its name, and nil if that is lost.
func (id Identity) owns(r *record, vm *microvm.Sandbox) bool {
	label := vm.Labels[ownerLabel]
	switch {
	case r == nil:
	case !id.holds(r):
		return false
	case label == r.Owner, r.VM != nil && r.VM.CreatedAt == vm.CreatedAt:
		return true
	}
	return label == id.Owner || vm.CreatedAt == id.Adopt
}

// acquire gives the identity under which id may change what has its name, or a *claim.Conflict.
// A name is not free just because its VM is gone: the holder's next apply makes that again.
func (id Identity) acquire(r *record, vm *microvm.Sandbox, creating bool) (Identity, error) {
	if r != nil && !id.holds(r) {
		if err := id.Acquire(Object(id.Name), r.Claim); err != nil {
			return id, err
		}
		id.Predecessor = r.Holder
	}
	if vm == nil || (id.owns(r, vm) && (r != nil || !creating)) {
		return id, nil
	}
	found := claim.Claim{Owner: vm.Labels[ownerLabel], Holder: claim.Unknown}
	if found.Owner == "" {
		return id, id.Conflict(Object(id.Name), claim.Claim{})
	}
	err := id.Acquire(Object(id.Name), found)
	if err == nil {
		id.Adopt = vm.CreatedAt
	}
	return id, err
}

// acquireDisk is acquire for a kept disk that has neither a record nor a VM.
func (m *Manager) acquireDisk(id Identity, kept disk.Facts, creating bool) error {
	if !kept.Exists() || (!creating && (kept.Owner == id.Owner || id.Adopt != "")) {
		return nil
	}
	if err := id.Acquire(Object(id.Name), claim.Claim{Owner: kept.Owner, Holder: claim.Unknown}); err != nil {
		return fmt.Errorf("%w\n\nAll that is left of it is its root disk. That may hold an agent's work. To start with an empty disk, move %s away", err, m.disk(id).Dir())
	}
	return nil
}

// ClaimOn is zero for a sandbox that has no record.
func (m *Manager) ClaimOn(name string) (claim.Claim, error) {
	stored, err := m.load(name)
	if stored == nil {
		return claim.Claim{}, err
	}
	return stored.Claim, nil
}
