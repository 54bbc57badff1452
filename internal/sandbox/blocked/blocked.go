// Package blocked keeps what a sandbox's policy refused, and says what would allow it. The guest
// chooses the names, so none leaves this package unchecked.
package blocked

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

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
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	// Suggestion is zero where adding an entry would not help.
	Suggestion egress.Suggestion `json:"suggestion,omitzero"`
}

// Access is what a sandbox may reach at present.
type Access struct {
	Policy  egress.Policy
	Secrets []microvm.Secret
	// VM is the creation time of the VM that is under Policy.
	VM string
}

// Entries has the latest first, and is never nil. It leaves out what was last refused before since, and what now is allowed.
func (l *Ledger) Entries(now Access, since time.Time) []Entry {
	entries := []Entry{}
	for _, c := range l.Counts {
		if c.Last.Before(since) || now.ends(c) {
			continue
		}
		entry := Entry{Host: c.Host, Reason: c.Reason, Secret: c.Secret, Count: c.Count, First: c.First.Truncate(time.Second), Last: c.Last.Truncate(time.Second)}
		// msb words our denial of these ports as it does any other.
		if address, err := netip.ParseAddrPort(c.Host); err == nil && c.Reason == msb.RefusedAddress && now.Policy.Mode == egress.Strict && egress.ClosedToNames(int(address.Port())) {
			entry.Reason = msb.RefusedProtocol
		}
		entry.Suggestion = now.suggest(c.key)
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Secret, b.Secret))
	})
	return entries
}

// target is the host without its port. name is empty for an address, and for an entry that stands for others.
func (k key) target() (host, name string, port int) {
	host, text, err := net.SplitHostPort(k.Host)
	if port, _ = strconv.Atoi(text); err != nil {
		host = k.Host
	}
	if name, isName := egress.HostName(host); isName {
		return host, name, port
	}
	return host, "", port
}

// ends reports whether a later apply has allowed what was refused.
func (a Access) ends(c *count) bool {
	host, name, port := c.target()
	if c.Secret != "" {
		i := slices.IndexFunc(a.Secrets, func(use microvm.Secret) bool { return use.Name == c.Secret })
		return i < 0 || egress.CoversHost(a.Secrets[i].Passthrough, name)
	}
	// Only a new VM gets another policy, so what this VM was refused still stands, whatever the rules seem to say.
	if c.VM == a.VM {
		return false
	}
	allowed, _ := a.Policy.Allows(host, int64(port)) // What is no host and port is not allowed.
	switch c.Reason {
	case msb.RefusedName:
		return name != "" && a.Policy.Resolves(name)
	case msb.RefusedAnswer:
		return name != "" && a.Policy.IsInternal(name)
	case msb.RefusedTLS:
		return allowed && (a.Policy.Mode == egress.Lax || slices.Contains(a.Policy.OtherHTTPSPorts(), port))
	}
	return allowed || (a.Policy.Mode == egress.Lax && (c.Reason == msb.RefusedProtocol || egress.ClosedToNames(port)))
}

func (a Access) suggest(k key) egress.Suggestion {
	switch _, name, port := k.target(); {
	case name == "":
	case k.Reason == msb.RefusedName:
		return a.Policy.SuggestName(name)
	case k.Reason == msb.RefusedAnswer:
		return egress.Suggestion{Attribute: egress.InternalHosts, Entry: name}
	// A port that msb intercepts takes no plain HTTP, from any host.
	case k.Reason == msb.RefusedTLS && port != 80:
		return egress.SuggestURL("https://" + k.Host)
	case k.Secret != "":
		return egress.Suggestion{Attribute: egress.PassthroughHosts, Entry: name}
	}
	return egress.Suggestion{}
}

// Advice is for the entries that no suggestion can end. It is empty if there are none such.
func Advice(entries []Entry) string {
	var advice []string
	if slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Host == FurtherNames }) {
		advice = append(advice, fmt.Sprintf("The guest has asked for more names than are kept. The list has the first %d and the latest %d, and counts the others as %s.", keptFirst, keptLast, FurtherNames))
	}
	if slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Reason == msb.RefusedProtocol }) {
		advice = append(advice, protocolAdvice)
	}
	return strings.Join(advice, "\n\n")
}

const protocolAdvice = "In strict mode a name opens only HTTP and HTTPS, because SSH and other protocols carry no name that msb can check.\n" +
	"Use HTTPS, or add the server's address to allow, as in \"192.0.2.1:tcp:22\", or set strict = false."
