package egress

import "fmt"

// Changes lists the mode and the rules that p has gained and lost since before, as in "allow + pypi.org".
func (p Policy) Changes(before Policy) (changes []string) {
	only := func(list, sign string, rules, others []Rule) {
		known := map[string]bool{}
		for _, rule := range others {
			known[rule.String()] = true
		}
		for _, rule := range rules {
			if !known[rule.String()] {
				changes = append(changes, fmt.Sprint(list, " ", sign, " ", rule))
			}
		}
	}
	switch p = p.sorted(); {
	case p.Mode == before.Mode:
	case p.Mode == Lax:
		changes = append(changes, "strict becomes false")
	case before.Mode == Lax:
		changes = append(changes, "strict becomes true")
	default:
		changes = append(changes, "names open only HTTP and HTTPS")
	}
	only("allow", "+", p.Allow, before.Allow)
	only("allow", "-", before.Allow, p.Allow)
	only("deny", "+", p.Deny, before.Deny)
	only("deny", "-", before.Deny, p.Deny)
	only("internal_hosts", "+", p.InternalHosts, before.InternalHosts)
	only("internal_hosts", "-", before.InternalHosts, p.InternalHosts)
	return changes
}
