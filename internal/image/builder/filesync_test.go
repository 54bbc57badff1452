package builder

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/moby/buildkit/session/filesync"
	"github.com/stretchr/testify/require"
	"github.com/tonistiigi/fsutil/types"
)

// asking requests each file in turn, and then reports an error.
type asking struct {
	filesync.FileSync_DiffCopyServer
	asked, files uint32
}

func (a *asking) Context() context.Context { return context.Background() }

func (a *asking) RecvMsg(into any) error {
	packet := into.(*types.Packet)
	if a.asked == a.files {
		packet.Type, packet.Data = types.PACKET_ERR, []byte("no space")
		return nil
	}
	packet.Type, packet.ID = types.PACKET_REQ, a.asked
	a.asked++
	return nil
}

func TestRequestsDoNotWaitInGRPC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := &asking{files: 1000}
		queue := readAhead(stream, int(stream.files))
		synctest.Wait()
		require.Equal(t, stream.files, stream.asked)

		var packet types.Packet
		for id := range stream.files {
			require.NoError(t, queue.RecvMsg(&packet))
			require.Equal(t, types.PACKET_REQ, packet.Type)
			require.Equal(t, id, packet.ID)
		}
		require.NoError(t, queue.RecvMsg(&packet))
		require.Equal(t, types.PACKET_ERR, packet.Type)
		require.Equal(t, "no space", string(packet.Data))
	})
}
