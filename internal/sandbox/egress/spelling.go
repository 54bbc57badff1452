package egress

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Allow lists are pasted from other tools. Each spelling here has one meaning, and is read as the
// least that its writer can have meant.

var (
	// bareURL has a scheme, a host, perhaps a port, and nothing else.
	bareURL = lexical.Pattern(`^([^:/]*)://(\[[^\]/]*\]|[^:/?#=\\[\]]+)(?::(\d+|\*))?/?$`)
	urlHost = lexical.Pattern(`^[^:/]*://([\w.*-]+(:\d+)?)[/?#]`)
	// dockerPort is as in example.com:53/udp.
	dockerPort = lexical.Pattern(`^([^:]+|\[.*\]):([\d-]+)/(tcp|udp)$`)

	// schemes has the protocol of each, and the port that it takes by default.
	schemes = map[string][2]string{
		"https": {tcp, "443"}, "wss": {tcp, "443"}, "http": {tcp, "80"}, "ws": {tcp, "80"}, "ssh": {tcp, "22"}, "git": {tcp, "9418"},
		tcp: {tcp, ""}, udp: {udp, ""},
	}
)

func isURL(text string) bool { return strings.Contains(text, "://") }

// respell gives text, which is in lower case, the form TARGET[:PROTOCOL][:PORT].
func respell(text string) (string, error) {
	if isURL(text) {
		var err error
		if text, err = respellURL(text); err != nil {
			return "", err
		}
	}
	if found := dockerPort().FindStringSubmatch(text); found != nil {
		text = found[1] + ":" + found[3] + ":" + found[2]
	}
	for _, wildcard := range []string{".", "**."} {
		if name, cut := strings.CutPrefix(text, wildcard); cut {
			return "*." + name, nil
		}
	}
	return text, nil
}

func respellURL(text string) (string, error) {
	found := bareURL().FindStringSubmatch(text)
	if host := urlHost().FindStringSubmatch(text); found == nil && host != nil {
		return "", fmt.Errorf("is a URL with a path or a query, which no rule can enforce: to mean all of %s, end the URL there", host[1])
	}
	if found == nil {
		return "", errors.New("is a URL with more than a host and a port: write it as https://api.example.com or https://api.example.com:8443")
	}
	host, scheme := found[2], schemes[found[1]]
	port := cmp.Or(found[3], scheme[1])
	if scheme[0] == "" || port == "" {
		return "", errors.New("is a URL that tells no protocol or no port: write HOST:PORT")
	}
	// In a URL, a word such as any or host is a name and not a group.
	if !strings.ContainsAny(host, ".:*") {
		host = singleLabel + host
	}
	return host + ":" + scheme[0] + ":" + port, nil
}

// parseDenial is ParseRule, but reads a URL as the most that can have been meant: whoever denies
// https://example.com does not mean to leave HTTP or QUIC open.
func parseDenial(text string) (Rule, error) {
	rule, err := ParseRule(text)
	found := bareURL().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || found == nil || found[1] == tcp || found[1] == udp {
		return rule, err
	}
	// With * for the host, the port is all that the URL says.
	if rule.protocol = ""; found[3] == "" && rule.group != groupPublic {
		rule.ports = portRange{}
	}
	return rule, nil
}
