package secretstore

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// Reading is what the caller has found at a source.
type Reading struct {
	Source secret.Source
	// Value is the source's Proof of the value. It is empty for a source on the host, and for one that could not be read. Failure then says why.
	Value, Failure string
}

// String keeps the value out of anything that prints a Reading.
func (r Reading) String() string { return r.Source.String() }

// Record is what a host keeps of a secret. It is zero for a secret that the host lacks.
type Record struct {
	Name     string          `json:"name"`
	Revision secret.Revision `json:"revision"`
	Source   secret.Source   `json:"source"`
	// Digest is the value's HMAC under Key, by which a change is seen. It is empty when the
	// value is not known to be that of Revision.
	Key    string `json:"key"`
	Digest []byte `json:"digest"`
	// Released means that the resource is gone, and only a sandbox keeps the record here.
	Released bool `json:"released,omitempty"`
	// Borrowed means that the resource's own record is in another store.
	Borrowed bool `json:"borrowed,omitempty"`
	// Unconfirmed is the owner that made the secret, until a later run finds the secret in its state.
	// A kill can tear the state that was to get the secret. Records of 0.1.0 have the key "unconfirmed" with another type.
	Unconfirmed string `json:"unconfirmed_owner,omitempty"`
}

func (Record) FormatVersion() int { return 1 }

func (r Record) Validate() error {
	if r.Key == "" || r.Source == (secret.Source{}) {
		return errors.New("it lacks a key or a source")
	}
	return r.Revision.Check()
}

func (r Record) digest(value string) []byte {
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write([]byte(value))
	return mac.Sum(nil)
}

func (r Record) holds(value string) bool { return hmac.Equal(r.Digest, r.digest(value)) }

func newRecord(id, value string) Record {
	r := Record{Revision: secret.Revision(id + "." + strings.ToLower(rand.Text()[:10])), Key: rand.Text()}
	r.Digest = r.digest(value)
	return r
}

// Differs reports whether Updated would be another record.
func (r Record) Differs(read Reading) bool {
	return !r.hasSource(read.Source) || (read.Value != "" && !read.Source.Renews() && !r.holds(read.Value))
}

func (r Record) hasSource(source secret.Source) bool {
	return r.Revision != "" && r.Source.Same(source)
}

// Updated is r for what a source has now. The revision changes when the value has, or when renew asks for it.
func (r Record) Updated(id, name string, read Reading, renew bool) (Record, error) {
	switch {
	case read.Value == "" && r.hasSource(read.Source):
		// The value is needed only when a sandbox boots, which reports its absence.
	case read.Value == "" && !read.Source.OnHost:
		return r, errors.New(read.Failure)
	case r.hasSource(read.Source) && r.Source.Renews():
		// The monitor gives the sandboxes each new value of this source.
	// The digest says nothing of what the sandboxes have from a source that renews, so a change to or from such a source rotates.
	case renew || r.Revision == "" || !r.holds(read.Value) || r.Source.Renews() || read.Source.Renews():
		r = newRecord(id, read.Value)
	}
	r.Name, r.Source, r.Released, r.Borrowed = name, read.Source, false, false
	return r, nil
}
