package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

const (
	// maxRestarts is for one run of crashes. The first restart comes at once, and each later one waits three times as long.
	maxRestarts = 5
	firstWait   = 20 * time.Second
	// steadyAfter ends a run of crashes.
	steadyAfter = 30 * time.Minute
)

// Recovery is how far the monitor has got with bringing a VM back. It is zero after an apply, and after start.
type Recovery struct {
	// Restarts counts those of this run of crashes, and Last is when the latest began.
	Restarts int       `json:"restarts,omitempty"`
	Last     time.Time `json:"last,omitzero"`
	// Next is when to try, and zero while no try is to come.
	Next time.Time `json:"next,omitzero"`
	// Unread counts the tries that ended at a secret, before any boot.
	Unread int `json:"unread,omitempty"`
	// Failure is why the VM is not back.
	Failure string `json:"failure,omitempty"`
}

// Pending reports whether a try is to come.
func (r Recovery) Pending() bool { return !r.Next.IsZero() }

// IsDue also holds for a time that no wait can reach, because the clock has then been set back.
func (r Recovery) IsDue(now time.Time) bool {
	return r.Pending() && (!now.Before(r.Next) || r.Next.Sub(now) > 2*time.Hour)
}

// Crashed is r after the VM has gone down.
func (r Recovery) Crashed(now time.Time) Recovery {
	if now.Sub(r.Last) > steadyAfter {
		r = Recovery{}
	}
	return r.Failed(now, "")
}

// Begun counts a restart before it is made, so that one which kills the monitor counts too.
func (r Recovery) Begun(now time.Time) Recovery {
	r.Restarts, r.Last, r.Unread = r.Restarts+1, now, 0
	return r.Failed(now, "a restart was cut short")
}

// Failed is r after a restart that has not lasted. why is empty if the VM came up, and crashed again.
func (r Recovery) Failed(now time.Time, why string) Recovery {
	r.Next, r.Failure = now, why
	for wait, i := firstWait, 0; i < r.Restarts; wait, i = 3*wait, i+1 {
		r.Next = now.Add(wait)
	}
	if r.Restarts >= maxRestarts {
		r.Next, r.Failure = time.Time{}, fmt.Sprintf("the monitor gave up after %d restarts: %s", r.Restarts, cmp.Or(why, "it keeps crashing"))
	}
	return r
}

// Unreadable is r after a secret could not be read. That has no limit, because a network or a keychain may come
// long after a reboot. With a negative wait no try follows.
func (r Recovery) Unreadable(now time.Time, why string, wait time.Duration) Recovery {
	r.Unread++
	if r.Next, r.Failure = now.Add(max(wait, secret.RetryAfter(r.Unread))), why; wait < 0 {
		r.Next = time.Time{}
	}
	return r
}

// Done is r once the VM is back.
func (r Recovery) Done() Recovery { return Recovery{Restarts: r.Restarts, Last: r.Last} }

// note follows the status of a VM that is not back.
func (r Recovery) note() string {
	switch {
	case r.Pending() && r.Failure != "":
		return ", and the monitor tries again to start it: " + r.Failure
	case r.Pending():
		return ", and the monitor is about to start it"
	case r.Failure != "":
		return ", and it stays off: " + r.Failure
	}
	return ""
}
