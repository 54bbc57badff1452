package egress

import "fmt"

// Changes lists the rules that p has gained and lost since before, as in "allow + pypi.org".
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
	p = p.sorted()
	only("allow", "+", p.Allow, before.Allow)
	only("allow", "-", before.Allow, p.Allow)
	only("deny", "+", p.Deny, before.Deny)
	only("deny", "-", before.Deny, p.Deny)
	only("internal_hosts", "+", p.InternalHosts, before.InternalHosts)
	only("internal_hosts", "-", before.InternalHosts, p.InternalHosts)
	return changes
}
