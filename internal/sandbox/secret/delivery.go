package secret

import "time"

const (
	firstRetry = 5 * time.Second
	// maxRetry is also how long a token can stay stale once its source works again.
	maxRetry = 2 * time.Minute
	// overdueAfter is longer than a command's usual time limit.
	overdueAfter = 5 * time.Minute
)

// Delivery is what is known of the value that a VM was last given. It does not reveal the value.
type Delivery struct {
	Revision Revision `json:"revision"`
	Reader   Reader   `json:"reader,omitzero"`
	// At is when the value was read, and Due when it is to be read next. Due is zero for a value that is not renewed.
	At  time.Time `json:"at"`
	Due time.Time `json:"due,omitzero"`
	// Fingerprint tells a new value from the same one read again.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Strayed means that the value may not be that of Revision, and that the secret's own record, in another store, does not know.
	Strayed bool `json:"strayed,omitempty"`
	// Failures counts the tries since At, and Failure says why the last of them failed.
	Failures int    `json:"failures,omitempty"`
	Failure  string `json:"failure,omitempty"`
}

// Reader describes the process that read a value, so that a later read finds the same account.
type Reader struct {
	// Environment names the variables that the process had. Only the monitor keeps those, and only in memory.
	Environment string `json:"environment"`
	// Settings are those of the variables that choose an account and hold no credential, as NAME=VALUE.
	Settings []string `json:"settings,omitempty"`
	// Logins name those of the variables that log a command in.
	Logins []string `json:"logins,omitempty"`
}

// IsDue also holds after the clock has been set back, when the value's age is not known.
func (d Delivery) IsDue(now time.Time) bool {
	if d.Failures > 0 && d.Due.Sub(now) > 2*time.Hour {
		return true // No source asks for such a wait.
	}
	return !d.Due.IsZero() && (!now.Before(d.Due) || (d.Failures == 0 && now.Before(d.At.Add(-time.Minute))))
}

// Failed is d after a try that has failed. wait is how long the source has asked to be left alone.
func (d Delivery) Failed(now time.Time, why string, wait time.Duration) Delivery {
	d.Failures, d.Failure = d.Failures+1, why
	if !d.Due.IsZero() {
		d.Due = now.Add(max(wait, RetryAfter(d.Failures)))
	}
	return d
}

// RetryAfter is the wait after a source has failed so many times in a row.
func RetryAfter(failures int) time.Duration { return min(firstRetry<<min(failures-1, 10), maxRetry) }

// Trouble completes a sentence that starts with the secret's name. It is empty while the renewals work.
func (d Delivery) Trouble(now time.Time) string {
	since := "has not been renewed since " + d.At.Local().Format(time.DateTime)
	switch {
	case d.Due.IsZero():
	case d.Failure != "":
		return since + ": " + d.Failure
	case now.After(d.Due.Add(overdueAfter)):
		return since + ": the monitor has not been running"
	}
	return ""
}
