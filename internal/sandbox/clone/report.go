package clone

import "fmt"

const (
	maxFailures    = 20
	maxUncommitted = 1000
	maxNamedRefs   = 50
)

// Report is what a fetch did for one repository: a clone, or a repository inside one. All its text is printable,
// apart from Clone.
type Report struct {
	// Clone is the one that the repository is, or lies in.
	Clone   Spec     `json:"-"`
	Host    string   `json:"host"`
	Guest   string   `json:"guest"`
	Updates []Update `json:"updates"`
	// Saved names each ref that holds the guest's work, whether or not this fetch moved it.
	Saved []string `json:"saved"`
	// Uncommitted is the first of the guest's stashes, changed files and untracked files. They were fetched too.
	Uncommitted []string `json:"uncommitted"`
	// Failures says what may be in the guest, and is not on the host.
	Failures []string `json:"failures"`
}

func newReport(c Spec, host, dir string) Report {
	return Report{Clone: c, Host: printable(host), Guest: printable(dir), Updates: []Update{}, Saved: []string{}, Uncommitted: []string{}, Failures: []string{}}
}

// Refs names the refs that hold the guest's work.
func (r Report) Refs() string { return atMost(maxNamedRefs, r.Saved) }

func (r Report) isEmpty() bool { return len(r.Updates)+len(r.Saved)+len(r.Failures) == 0 }

func (r *Report) fail(format string, args ...any) {
	switch {
	case len(r.Failures) < maxFailures:
		r.Failures = append(r.Failures, fmt.Sprintf(format, args...))
	case len(r.Failures) == maxFailures:
		r.Failures = append(r.Failures, "more could not be fetched")
	}
}

func (r *Report) noteUncommitted(what string) {
	if len(r.Uncommitted) < maxUncommitted {
		r.Uncommitted = append(r.Uncommitted, printable(what))
	}
}
