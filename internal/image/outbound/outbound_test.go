package outbound

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProxyPasswords(t *testing.T) {
	for _, name := range ProxyNames {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
	for address, want := range map[string][]string{
		"http://proxy:3128":            nil,
		"http://me@proxy:3128":         nil,
		"http://me:pw!x@proxy:3128":    {"pw!x"},
		"http://me:p@w@proxy":          {"p@w"},
		"http://me:/pw@proxy":          {"/pw"},
		"socks5://me:p%2fw@proxy:1080": {"p%2fw", "p/w"},
		"me:pw@proxy:3128":             {"pw"},
	} {
		t.Setenv("https_proxy", address)
		assert.Equal(t, want, ProxyPasswords(), address)
	}
}
