package volumestore

import (
	"errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// record says whose a volume is. With no holder, the volume goes with its last user.
type record struct {
	Name string `json:"name"`
	claim.Claim
	// CreatedAt is empty until the volume is made.
	CreatedAt string `json:"created_at,omitempty"`
	// Removing means that msb has been asked to remove the volume.
	Removing bool `json:"removing,omitempty"`
}

func (record) FormatVersion() int { return 1 }

func (r record) Validate() error {
	if r.Owner == "" {
		return errors.New("it has no owner")
	}
	return microvm.CheckObjectName(r.Name)
}

func (r record) covers(volume microvm.Volume) bool {
	return r.Name == volume.Name && (r.CreatedAt == "" || r.CreatedAt == volume.CreatedAt)
}

func (s Store) save(r record) error { return hostfile.Save(s.Msb.Files(), s.path(r.Name), r) }

// ClaimOn is zero for a volume that has no record.
func (s Store) ClaimOn(name string) (claim.Claim, error) {
	stored, _, err := hostfile.Load[record](s.path(name))
	return stored.Claim, err
}

// Object names a volume in a claim.
func Object(name string) claim.Object { return claim.Object{Kind: claim.Volume, Name: name} }

// Identity says who is asking about which volume.
type Identity struct {
	Name, CreatedAt string
	claim.Claimant
	// Imported means that no apply has followed the import, which may still be only a plan.
	Imported bool
}

func (id Identity) holds(volume *microvm.Volume, stored *record) bool {
	return volume.CreatedAt == id.CreatedAt && (stored == nil || id.Holds(stored.Claim))
}

func (id Identity) record() record {
	return record{Name: id.Name, Claim: id.Claim, CreatedAt: id.CreatedAt}
}
