package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Cost is what it takes to bring a VM to a spec.
type Cost int

// The costs, from the least to the most disruptive.
const (
	Nothing Cost = iota
	Live
	Restart
	// Recreate takes a new VM, to which the old VM's disk moves.
	Recreate
)

// The reasons that a kept disk with no VM can have too.
const (
	imageChanges  = "the image changes from %s to %s"
	diskGrows     = "the root disk grows from %s to %s"
	policyDiffers = "the egress policy, with the secrets' hosts, differs"
)

// maxRuleChanges keeps a reason short enough to read in a plan.
const maxRuleChanges = 5

// note adds a difference, if there is one, and gives differs back. A reviewer needs to know why a VM boots, so a
// difference that takes a boot displaces the reasons that are live.
func (p *planner) note(differs bool, cost Cost, format string, args ...any) bool {
	if differs && p.Cost < Restart && cost > p.Cost {
		p.Reasons = nil
	}
	if differs && cost >= min(p.Cost, Restart) {
		p.Cost, p.Reasons = max(p.Cost, cost), append(p.Reasons, fmt.Sprintf(format, args...))
	}
	return differs
}

// nameRules puts the rules that change in place of the general reason.
func (p *planner) nameRules(changes []string) {
	at := slices.Index(p.Reasons, policyDiffers)
	if at < 0 || len(changes) == 0 {
		return
	}
	if p.Reasons[at] = strings.Join(changes[:min(len(changes), maxRuleChanges)], ", "); len(changes) > maxRuleChanges {
		p.Reasons[at] += fmt.Sprintf(" and %d more", len(changes)-maxRuleChanges)
	}
}

// Why gives the Reasons as one line.
func (p Plan) Why() string { return strings.Join(p.Reasons, "; ") }

func (p *planner) summary() string {
	fate := "disk " + cmp.Or(p.Lost, "kept")
	if !p.Disk.Exists() {
		fate = "new disk"
	}
	var what string
	switch {
	case !p.goal.Enabled && !p.Disk.Exists():
		return "stays stopped"
	case !p.goal.Enabled && p.Running:
		what = "stop, " + fate
	case !p.goal.Enabled:
		what = "stays stopped, " + fate
	case !p.Running:
		what = "start, " + fate
	case p.Cost >= Restart:
		what = "restart, " + fate
	case p.Paused:
		what = "resume"
	case p.Cost == Live:
		what = "live"
	default:
		return "no restart"
	}
	what = strings.TrimSuffix(what+": "+p.Why(), ": ")
	if p.Running && (!p.goal.Enabled || p.Cost >= Restart) && len(p.seen.Sessions) > 0 {
		what += "; ends " + NameSessions(p.seen.Sessions)
	}
	return what
}

// NameSessions words a list that is not empty.
func NameSessions(names []string) string {
	if len(names) == 1 {
		return "the session " + names[0]
	}
	return "the sessions " + strings.Join(names, ", ")
}
