package overssh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAddressLeavesTheRestToSSH(t *testing.T) {
	for text, want := range map[string]Address{
		"ssh://big":                          {Host: "big"},
		"SSH://agents@big.example.com/":      {User: "agents", Host: "big.example.com"},
		"ssh://me@corp.example@[::1]:2222":   {User: "me@corp.example", Host: "::1", Port: "2222"},
		"ssh://big/srv/msb%20two":            {Host: "big", Home: "/srv/msb two"},
		"ssh://192.0.2.1:22/~/.microsandbox": {Host: "192.0.2.1", Port: "22", Home: "~/.microsandbox"},
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func TestNoAddressBecomesAnOptionOrACommand(t *testing.T) {
	for _, text := range []string{
		"big", "agents@big", "tcp://big", "ssh:big", "ssh://", "ssh://@big", "ssh://big:0", "ssh://big:70000", "ssh://big?x=y", " ssh://big",
		"ssh://-oProxyCommand=x", "ssh://-x@big", "ssh://$(x)", "ssh://a;b@big", "ssh://a%60x%60@big", "ssh://me:hunter2@big", "ssh://me:hunter2@big:x",
	} {
		_, err := Parse(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
