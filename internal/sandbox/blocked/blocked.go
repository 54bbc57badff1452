// Package blocked counts what a sandbox's policy refused, and says what would allow it. The guest
// chooses the names, so none leaves this package unchecked.
package blocked

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

// maxEntries keeps a guest that makes up names from filling the host's memory.
const maxEntries = 1000

// The hosts of the entries that stand for others.
const (
	InvalidNames = "(not a host name)"
	FurtherNames = "(further names)"
)

// Entry is all refusals of one host for one reason.
type Entry struct {
	Host   string          `json:"host"`
	Reason msb.RefusalKind `json:"reason"`
	// Secret is the one whose placeholder was in the request.
	Secret string    `json:"secret,omitempty"`
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	// Suggestion is zero where adding an entry would not help.
	Suggestion egress.Suggestion `json:"suggestion,omitzero"`
}

// Tally is fed the lines of a sandbox's runtime log.
type Tally struct {
	// Policy and Secrets are the sandbox's at present.
	Policy  egress.Policy
	Secrets []microvm.Secret
	// Since is the time of the first line.
	Since time.Time

	entries map[key]*Entry
}

type key struct {
	host, secret string
	reason       msb.RefusalKind
}

// Add gives the entry that line counts for, if it does.
func (t *Tally) Add(line string) *Entry {
	logged, ok := msb.ParseLogEntry(line)
	if ok && t.Since.IsZero() {
		t.Since = logged.Time
	}
	refusal, refused := logged.Refusal()
	if !ok || !refused {
		return nil
	}
	next, stands := t.entryFor(refusal)
	if !stands {
		return nil
	}
	at := key{next.Host, next.Secret, next.Reason}
	if t.entries[at] == nil && len(t.entries) >= maxEntries {
		next, at = Entry{Host: FurtherNames, Reason: refusal.Kind}, key{host: FurtherNames, reason: refusal.Kind}
	}
	if t.entries == nil {
		t.entries = map[key]*Entry{}
	}
	entry := cmp.Or(t.entries[at], &next)
	t.entries[at], entry.Count, entry.Last = entry, entry.Count+1, logged.Time.Truncate(time.Second)
	return entry
}

// entryFor is false for a refusal that a later apply has ended.
func (t *Tally) entryFor(refusal msb.Refusal) (Entry, bool) {
	entry := Entry{Host: InvalidNames, Reason: refusal.Kind}
	if address, err := netip.ParseAddrPort(refusal.Target); err == nil && address.Addr().Zone() == "" {
		entry.Host = address.String()
		// msb words our denial of these ports as it does any other.
		if refusal.Kind == msb.RefusedAddress && t.Policy.Mode == egress.Strict && egress.ClosedToNames(int(address.Port())) {
			entry.Reason = msb.RefusedProtocol
		}
	}
	name, isName := egress.HostName(refusal.Target)
	if !isName {
		return entry, true
	}
	switch entry.Host = name; refusal.Kind {
	case msb.RefusedName:
		entry.Suggestion = t.Policy.SuggestName(name)
	case msb.RefusedAnswer:
		entry.Suggestion = egress.Suggestion{Attribute: egress.InternalHosts, Entry: name}
	case msb.RefusedTLS:
		entry.Host = net.JoinHostPort(name, refusal.Port)
		// A port that msb intercepts takes no plain HTTP, from any host.
		if refusal.Port != "80" {
			entry.Suggestion = egress.SuggestURL("https://" + entry.Host)
		}
	case msb.RefusedSecret:
		i := slices.IndexFunc(t.Secrets, func(use microvm.Secret) bool { return use.Name == refusal.Secret })
		if i < 0 || egress.CoversHost(t.Secrets[i].Passthrough, name) {
			return entry, false
		}
		entry.Secret, entry.Suggestion = refusal.Secret, egress.Suggestion{Attribute: egress.PassthroughHosts, Entry: name}
	}
	return entry, true
}

// Entries has the latest first. It is never nil.
func (t *Tally) Entries() []Entry {
	entries := []Entry{}
	for entry := range maps.Values(t.entries) {
		entries = append(entries, *entry)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Secret, b.Secret))
	})
	return entries
}

// Advice is for a refusal that no suggestion can end. It is empty if entries have none such.
func Advice(entries []Entry) string {
	if !slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Reason == msb.RefusedProtocol }) {
		return ""
	}
	return "In strict mode a name opens only HTTP and HTTPS, because SSH and other protocols carry no name that msb can check.\n" +
		"Use HTTPS, or add the server's address to allow, as in \"192.0.2.1:tcp:22\", or set strict = false."
}
