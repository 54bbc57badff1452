package testenv

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// CondaChannel is the conda-forge channel that this machine is set up for, or empty for our default.
func CondaChannel(t testing.TB) string {
	out, err := exec.Command("micromamba", "info", "--json").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return ""
	}
	require.NoError(t, err)
	var info struct{ Channels []string }
	require.NoError(t, json.Unmarshal(out, &info))
	for _, platformURL := range info.Channels {
		if channel, ok := strings.CutSuffix(platformURL, "/noarch"); ok && path.Base(channel) == "conda-forge" {
			return channel
		}
	}
	return ""
}
