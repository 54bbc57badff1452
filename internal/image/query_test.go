package image

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARegistryLosesItsLoginAndItsPath(t *testing.T) {
	assert.Equal(t, []Registry{{"npm", "https://npm.corp.test:8443"}, {"go", "https://a.test"}, {"go", "http://b.test"}}, parseRegistries(
		"npm @acme:registry = \"https://me:hunter2@npm.corp.test:8443/t/hunter2/\"\nnpm https://npm.corp.test:8443\n"+
			"go https://a.test http://b.test direct\n\x1b[2J https://c.test\napt file:/srv/debs\n"))
}
