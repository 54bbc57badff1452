package remote

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// connect gives a store over a stream, and the number of times that it has been dialled. hangUp ends the latest connection.
func connect(t *testing.T, redial bool) (h *host.Host, dials *int, hangUp func()) {
	var ours net.Conn
	home, dials := t.TempDir(), new(0)
	client := &Client{Address: "ssh://far", Redial: redial, Dial: func(ctx context.Context) (Connection, error) {
		server, err := NewServer(host.Local(), host.Settings{MsbHome: home})
		require.NoError(t, err)
		var theirs net.Conn
		ours, theirs = net.Pipe()
		*dials++
		go server.Serve(ctx, theirs)
		return Connection{Conn: ours}, nil
	}}
	h = client.Host(&host.Near{})
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	return h, dials, func() { _ = ours.Close() }
}

func TestAHostCannotNameAnotherSourceForASecret(t *testing.T) {
	h, _, _ := connect(t, false)
	given := secret.Source{Env: "TOKEN", Away: true}
	revision, err := h.Secrets.Apply(t.Context(), host.SecretRequest{Name: "A", Owner: "me", Reading: host.Reading{Source: given, Value: "proof"}})
	require.NoError(t, err)
	sealed := revision.Sealed(given)
	change := func(to secret.Source) {
		_, err := h.Secrets.Apply(t.Context(), host.SecretRequest{Name: "A", Previous: revision, Reading: host.Reading{Source: to, Value: "proof"}})
		require.NoError(t, err)
	}

	change(secret.Source{File: "/home/me/.ssh/id_ed25519", Away: true})
	for _, revision := range []secret.Revision{sealed, revision} {
		_, err = h.Secrets.Source(t.Context(), secret.Binding{Name: "A", Revision: revision})
		require.ErrorContains(t, err, "has another source on record")
	}
	change(given)
	found, err := h.Secrets.Source(t.Context(), secret.Binding{Name: "A", Revision: sealed})
	require.NoError(t, err)
	assert.Equal(t, given, found)
}

func TestOnlyACommandThatRunsForDaysDialsAgain(t *testing.T) {
	for _, redial := range []bool{false, true} {
		h, dials, hangUp := connect(t, redial)
		_, err := h.Sandboxes.Names(t.Context())
		require.NoError(t, err)
		hangUp()
		// The first call may be what finds the loss.
		for range 2 {
			_, err = h.Sandboxes.Names(t.Context())
		}
		assert.Equal(t, !redial, errors.As(err, new(Unreachable)), err)
		assert.Equal(t, redial, *dials == 2)
	}
}

func TestAnArgumentIsNeverChangedOnItsWay(t *testing.T) {
	h, dials, _ := connect(t, false)
	_, err := h.Streams.Attach(t.Context(), host.Command{Args: []string{"rm", "caf\xe9"}})
	require.ErrorContains(t, err, "not UTF-8")
	require.ErrorContains(t, h.Streams.Exec(t.Context(), host.Program{Args: []string{"caf\xe9"}}, nil, nil, nil), "not UTF-8")
	assert.Zero(t, *dials)
}
