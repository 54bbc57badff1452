package base

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheSearchForAptEndsWithACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, context.Canceled, findApt(ctx, bytes.NewReader(testenv.Tar(t, map[string]string{"usr/bin/apt-get": ""}))))
}

func TestAnImagesArchiveIsToldFromARootFileSystem(t *testing.T) {
	err := findApt(t.Context(), bytes.NewReader(testenv.Tar(t, map[string]string{"oci-layout": "{}"})))
	require.ErrorIs(t, err, ErrNoApt)
	require.ErrorContains(t, err, "the archive of an image")
}
