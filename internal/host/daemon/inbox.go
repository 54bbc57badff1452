// Package daemon keeps one monitor running for a store. It starts the process, passes it notices, and lets a
// newer program take the place of an older one.
package daemon

import (
	"maps"
	"sync"

	"golang.org/x/mod/semver"
)

// Build tells one program from another. Builds from a changed checkout share a version, so the size counts too.
type Build struct {
	Version string
	Size    int64
}

// Replaces reports whether a monitor of the running build must make way for b.
func (b Build) Replaces(running Build) bool {
	return b != running && semver.Compare("v"+b.Version, "v"+running.Version) >= 0
}

// Notice tells the monitor that a sandbox has changed.
type Notice struct {
	Build Build
	// AfterBoot asks for the sandboxes that ran before the machine was restarted.
	AfterBoot bool
	// Environments has the variables with which secrets were read, under the names in their deliveries. They may hold values.
	Environments map[string][]string
}

// String keeps the variables out of anything that prints a Notice.
func (Notice) String() string { return "a notice for the monitor" }

// with adds a later notice.
func (n Notice) with(later Notice) Notice {
	all := map[string][]string{}
	maps.Copy(all, n.Environments)
	maps.Copy(all, later.Environments)
	return Notice{Build: later.Build, AfterBoot: n.AfterBoot || later.AfterBoot, Environments: all}
}

// Inbox gathers a monitor's notices, so that a sender never waits for the monitor's work.
type Inbox struct {
	// News has an element while there is a notice that has not been read, or once the inbox is closed.
	News chan struct{}

	mu             sync.Mutex
	held           Notice
	unread, closed bool
}

// NewInbox starts with the monitor's first notice.
func NewInbox(first Notice) *Inbox {
	return &Inbox{News: make(chan struct{}, 1), held: Notice{}.with(first)}
}

// Add gives false if this monitor ends. The sender must then start another, with next.
func (b *Inbox) Add(notice Notice) (next Notice, taken bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case b.News <- struct{}{}:
	default:
	}
	if b.closed = b.closed || notice.Build.Replaces(b.held.Build); b.closed {
		return b.held.with(notice), false
	}
	notice.Build = b.held.Build
	b.held, b.unread = b.held.with(notice), true
	return Notice{}, true
}

// Read gives all the notices so far as one. It gives false once a newer program has taken over.
func (b *Inbox) Read() (all Notice, open bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = false
	return Notice{}.with(b.held), !b.closed
}

// Forget drops an environment that no sandbox needs any more, unless a notice has come since Read.
func (b *Inbox) Forget(environment string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unread {
		delete(b.held.Environments, environment)
	}
}

// CloseIfQuiet fails if a notice has come since Read, because the monitor may then be needed again.
func (b *Inbox) CloseIfQuiet() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = b.closed || !b.unread
	return b.closed
}
