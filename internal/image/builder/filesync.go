package builder

import (
	"github.com/moby/buildkit/session/filesync"
	"github.com/tonistiigi/fsutil/types"
	"google.golang.org/grpc"
)

// fileSync is BuildKit's own service for sending files, with its requests read ahead. BuildKit asks
// for files faster than they are sent, and gRPC keeps a buffer of 16 KB for every few that wait.
type fileSync struct {
	filesync.FileSyncServer
	// files is the most that one transfer can be asked for.
	files int
}

func newFileSync(trees filesync.StaticDirSource, files int) fileSync {
	return fileSync{filesync.NewFSSyncProvider(trees).(filesync.FileSyncServer), files}
}

func (s fileSync) Register(server *grpc.Server) { filesync.RegisterFileSyncServer(server, s) }

func (s fileSync) DiffCopy(stream filesync.FileSync_DiffCopyServer) error {
	return s.FileSyncServer.DiffCopy(readAhead(stream, s.files))
}

// requestQueue is a stream whose requests for files wait as their IDs alone.
type requestQueue struct {
	filesync.FileSync_DiffCopyServer
	ids chan uint32
	// last and err end the stream. They are set before ids is closed.
	last types.Packet
	err  error
}

func readAhead(stream filesync.FileSync_DiffCopyServer, room int) *requestQueue {
	q := &requestQueue{FileSync_DiffCopyServer: stream, ids: make(chan uint32, room)}
	go func() {
		defer close(q.ids)
		for {
			q.last.Reset()
			if q.err = stream.RecvMsg(&q.last); q.err != nil || q.last.Type == types.PACKET_FIN || q.last.Type == types.PACKET_ERR {
				return
			}
			// The sender ignores any other kind of packet.
			if q.last.Type == types.PACKET_REQ {
				select {
				case q.ids <- q.last.ID:
				case <-stream.Context().Done():
					q.err = stream.Context().Err()
					return
				}
			}
		}
	}()
	return q
}

func (q *requestQueue) RecvMsg(into any) error {
	packet := into.(*types.Packet)
	if id, open := <-q.ids; open {
		packet.Type, packet.ID = types.PACKET_REQ, id
		return nil
	}
	packet.Type, packet.Data = q.last.Type, q.last.Data
	return q.err
}
