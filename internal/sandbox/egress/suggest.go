package egress

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// The attributes that a Suggestion is for.
const (
	Presets          = "presets"
	Allow            = "allow"
	InternalHosts    = "internal_hosts"
	PassthroughHosts = "passthrough_hosts"
)

// Suggestion is an entry to add to an attribute. It is safe between quotes in HCL.
type Suggestion struct {
	Attribute string `json:"attribute"`
	Entry     string `json:"entry"`
}

// HostName checks a name that a guest chose. It takes only one that means a single host as a rule,
// and so no group, wildcard, address or port.
func HostName(text string) (name string, ok bool) {
	name = strings.TrimSuffix(strings.ToLower(text), ".")
	rule, err := ParseRule(name)
	return name, err == nil && rule == Rule{name: name} && checkNotPublicSuffix(rule) == nil
}

// SuggestName opens a result of HostName. It is zero where p denies that name, since a deny wins.
func (p Policy) SuggestName(name string) Suggestion {
	wanted := Rule{name: name}
	if _, denied := p.denial(wanted); denied || wanted.international() || wanted.isOtherAlias() || strings.HasSuffix(name, ".arpa") {
		return Suggestion{}
	}
	if preset := presetFor(func(r Rule) bool { return r.name == name }); preset != "" {
		return Suggestion{Presets, preset}
	}
	return Suggestion{Allow, name}
}

// SuggestURL opens the server of an http or https URL. It is zero for any other text, and where strict mode would refuse the rule.
func SuggestURL(text string) Suggestion {
	parsed, err := url.Parse(text)
	if err != nil {
		return Suggestion{}
	}
	port, known := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	if parsed.Port() != "" {
		port = parsed.Port()
	}
	host := parsed.Hostname()
	if !strings.ContainsAny(host, ".:") {
		host = singleLabel + host
	}
	rule, err := ParseRule(net.JoinHostPort(host, port))
	if !known || err != nil || rule.wildcard || rule.uncheckable() != "" {
		return Suggestion{}
	}
	if parsed.Scheme == "https" && rule.name != "" && !isUsualHTTPSPort(rule.ports.first) {
		return Suggestion{Allow, "https://" + net.JoinHostPort(rule.name, rule.ports.String())}
	}
	rule.protocol = tcp
	if preset := presetFor(func(r Rule) bool { return r == rule }); preset != "" {
		return Suggestion{Presets, preset}
	}
	return Suggestion{Allow, rule.String()}
}

// Lines writes suggestions as HCL, a line for each attribute.
func Lines(suggestions []Suggestion) (lines []string) {
	for _, attribute := range []string{Presets, Allow, InternalHosts, PassthroughHosts} {
		var entries []string
		for _, s := range suggestions {
			if s.Attribute == attribute {
				entries = append(entries, `"`+s.Entry+`"`)
			}
		}
		if slices.Sort(entries); entries == nil {
			continue
		}
		line := fmt.Sprintf("%s = [%s]", attribute, strings.Join(slices.Compact(entries), ", "))
		if attribute == PassthroughHosts {
			line += " # in the msb_sandbox"
		}
		lines = append(lines, line)
	}
	return lines
}
