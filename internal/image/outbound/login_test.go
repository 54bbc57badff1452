package outbound_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestACancelEndsACredentialHelper(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{
		"config.json": `{"credsStore": "locked"}`,
		"docker-credential-locked": `#!/bin/sh
[ -e "$DOCKER_CONFIG/asked" ] && exec echo '{"Username": "me", "Secret": "unlocked"}'
: >"$DOCKER_CONFIG/asked"; sleep 600 | cat`,
	})
	require.NoError(t, os.Chmod(filepath.Join(dir, "docker-credential-locked"), 0o700))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := outbound.Network{}.Credentials(ctx, "registry.test")
		ended <- err
	}()
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(dir, "asked")); return err == nil }, time.Minute, 10*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	require.Empty(t, testenv.ProcessesWith("DOCKER_CONFIG="+dir))

	login, err := outbound.Network{}.Credentials(t.Context(), "registry.test")
	require.NoError(t, err)
	require.Equal(t, "unlocked", login.Password)
}
