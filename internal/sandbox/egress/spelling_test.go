package egress_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func TestTheSpellingsOfOtherTools(t *testing.T) {
	for written, normal := range map[string]string{
		"https://api.a.test": "api.a.test:tcp:443", "\tHTTPS://API.a.test/ \r\n": "api.a.test:tcp:443", "http://a.test": "a.test:tcp:80", "https://a.test:8443/": "a.test:tcp:8443",
		"wss://a.test": "a.test:tcp:443", "ssh://a.test": "a.test:tcp:22", "udp://192.0.2.1:53": "192.0.2.1:udp:53", "https://[2001:db8::1]": "[2001:db8::1]:tcp:443",
		"https://*.a.test": "*.a.test:tcp:443", "https://.a.test": "*.a.test:tcp:443", "https://a.test:*": "a.test:tcp", "https://*": "public:tcp:443",
		".a.test": "*.a.test", "**.a.test": "*.a.test", ".a.test:443": "*.a.test:443",
		"a.test:*": "a.test", "a.test:tcp:*": "a.test:tcp", "*:*": "public", "[2001:db8::1]:*": "[2001:db8::1]", "192.0.2.0/24:53/udp": "192.0.2.0/24:udp:53",
		"http://host.microsandbox.internal:3000": "host:tcp:3000",
		// No word in a URL opens a group.
		"http://any": "domain=any:tcp:80", "https://host": "domain=host:tcp:443", "http://private:*": "domain=private:tcp", "tcp://dns:53": "domain=dns:tcp:53",
	} {
		assert.Equal(t, `{"version":1,"allow":["`+normal+`"],"strict":false}`, policy(t, egress.Config{Allow: []string{written}, Strict: new(false)}).Encode(), written)
	}
}

func TestASpellingThatCouldMeanLessIsRefused(t *testing.T) {
	for written, message := range map[string]string{
		"https://a.test/hunter2": "with a path", "https://a.test/*": "with a path", "https://a.test?key=hunter2": "all of a.test,", "https://a.test#hunter2": "with a path",
		"http://10.0.0.0/8": "with a path", "https://a.test//": "with a path", "https://me:hunter2@a.test": "holds an @", `https://a.test\.b.test`: "more than a host",
		"https://a.test:udp:443": "more than a host", "https://2001:db8::1": "more than a host", "https://domain=a": "more than a host", "https://": "more than a host",
		"https://a.test:1-65535": "more than a host", "https://a.test:0": "bad port", "https://[192.0.2.1]": "brackets", "http://localhost:3000": "write host:tcp:3000",
		"ftp://a.test": "no protocol or no port", "*://a.test": "no protocol or no port", "tcp://a.test": "no protocol or no port",
		".com": "top-level domain", ".any": "top-level domain", ".co.uk": "anyone registers", "https://*.co.uk": "anyone registers", ".": "not a host name",
		".192.0.2.1": "not a valid address", ".*.a.test": "misplaced *", "a.test:*:443": "not of the form", "a.test:44*": "bad port",
	} {
		_, problems := egress.Config{Allow: []string{written}}.Policy()
		if assert.ErrorContains(t, problems.Err(), message, written) {
			assert.NotContains(t, problems.Error(), "hunter2")
		}
	}
}

func TestADeniedURLLeavesNoOtherWayToItsHost(t *testing.T) {
	for written, normal := range map[string]string{
		"https://a.test": "a.test", "http://192.0.2.1/": "192.0.2.1", "https://192.0.2.1:8443": "192.0.2.1:8443", "udp://192.0.2.1:53": "192.0.2.1:udp:53", "http://*": "public:80",
	} {
		assert.Equal(t, `{"version":1,"deny":["`+normal+`"]}`, policy(t, egress.Config{Deny: []string{written}}).Encode(), written)
	}
}

func TestASecretsHostAsAURL(t *testing.T) {
	for written, normal := range map[string]string{"https://api.a.test/": "api.a.test", ".a.test": "*.a.test", "http://a.test:443": "", "https://a.test:8443": "", "https://a.test/v1": ""} {
		host, err := egress.ParseHost(written)
		assert.Equal(t, normal, host, written)
		assert.Equal(t, normal == "", err != nil, written)
	}
}
