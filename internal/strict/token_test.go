package strict

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTokens(t *testing.T) {
	const rest = "0123456789abcdefXYZ"
	assert.True(t, HoldsToken("--key=sk-"+rest))
	assert.False(t, HoldsToken("task-"+rest))
	assert.False(t, HoldsToken("ghp_short"))
	assert.True(t, IsTokenNotName("npm_"+rest))
	assert.False(t, IsTokenNotName("npm_config_registry_token"))
}
