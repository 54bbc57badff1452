package state

import (
	"cmp"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
)

// Object names a sandbox in a claim.
func Object(name string) claim.Object { return claim.Object{Kind: claim.Sandbox, Name: name} }

// Identity says who is asking about a sandbox.
type Identity struct {
	// Claimant has no holder while a new resource is planned.
	claim.Claimant
	// Adopt is the creation time of a VM that the user has imported or taken over, whoever made it.
	Adopt string
}

// Identity is that of the resource which holds the record.
func (r Record) Identity() Identity { return Identity{Claimant: claim.Claimant{Claim: r.Claim}} }

// HasRecordOf reports whether there is a record, and id holds it.
func (e *Entry) HasRecordOf(id Identity) bool { return e.Record != nil && id.Holds(e.Record.Claim) }

// HasVMOf reports whether there is a VM, and it is id's. Where the record is lost, the VM's label decides.
func (e *Entry) HasVMOf(id Identity) bool {
	if e.VM == nil {
		return false
	}
	r, label := e.Record, e.VM.Labels[plan.OwnerLabel]
	switch {
	case r == nil:
	case !e.HasRecordOf(id):
		return false
	case label == r.Owner, r.VM != nil && r.VM.CreatedAt == e.VM.CreatedAt:
		return true
	}
	return label == id.Owner || e.VM.CreatedAt == id.Adopt
}

// Acquire gives the identity under which id may change the record and the VM, or a *claim.Conflict.
// A name is not free just because its VM is gone, since the holder's next apply makes the VM again.
func (e *Entry) Acquire(id Identity, creating bool) (Identity, error) {
	if e.Record != nil && !e.HasRecordOf(id) {
		if err := id.Acquire(Object(e.Name), e.Record.Claim); err != nil {
			return id, err
		}
		id.Predecessor = e.Record.Holder
	}
	if e.VM == nil || (e.HasVMOf(id) && (e.Record != nil || !creating)) {
		return id, nil
	}
	found := claim.Claim{Owner: e.VM.Labels[plan.OwnerLabel], Holder: claim.Unknown}
	if found.Owner == "" {
		return id, id.Conflict(Object(e.Name), claim.Claim{})
	}
	err := id.Acquire(Object(e.Name), found)
	if err == nil {
		id.Adopt = e.VM.CreatedAt
	}
	return id, err
}

// Holder is the identity of whoever has the name now. Its owner is empty for a VM that was made by hand.
func (e *Entry) Holder() (id Identity) {
	if e.VM != nil {
		id.Owner, id.Adopt = e.VM.Labels[plan.OwnerLabel], e.VM.CreatedAt
	}
	if e.Record != nil && (e.VM == nil || e.HasVMOf(e.Record.Identity())) {
		id.Claim = e.Record.Claim
	}
	return id
}

// Claim is that of the record, and zero without a record.
func (e *Entry) Claim() claim.Claim { return cmp.Or(e.Record, &Record{}).Claim }
