// Package wire carries many calls at once over one byte stream, with gRPC. It knows nothing of what they mean.
//
// A call is one gRPC stream. The server may ask the client for something on the way, and each answer
// is a gRPC stream of its own, so that one which is not being read holds up no other, and no cancel.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc"
)

// Each side takes the other for gone once it has heard nothing for pingAfter and pingTimeout together.
const (
	pingAfter   = 15 * time.Second
	pingTimeout = 30 * time.Second
)

const (
	maxFrame = 64 << 20
	maxChunk = 1 << 20
	// worthPacking leaves out the keys that a user types, whose packed size would tell something of them.
	worthPacking = 8 << 10

	callMethod   = "/msbtf.Host/Call"
	answerMethod = "/msbtf.Host/Answer"
)

var bothWays = &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}

type kind byte

const (
	// From the client, in a call.
	kindRequest kind = iota
	kindCancel
	kindControl
	// From the server, in a call.
	kindAsk
	kindTell
	kindOutput
	kindErrors
	kindResult
	// From the client, in an answer.
	kindAnswering
	kindData
	kindAnswer
)

type frame struct {
	kind kind
	body []byte
}

type request struct {
	Operation string
	Arguments json.RawMessage
	// Timeout is zero for none.
	Timeout time.Duration
}

type result struct {
	Value json.RawMessage
	Error string
}

// question asks for the client's input if it has no Need.
type question struct {
	ID   int64
	Need json.RawMessage `json:",omitempty"`
}

// Encode is for plain data, which always encodes.
func Encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// Decode is for what the other side has sent.
func Decode[T any](text json.RawMessage) (value T, err error) {
	if err = json.Unmarshal(text, &value); err != nil {
		// The library's own words can quote the text, which may be a secret.
		err = fmt.Errorf("a message that should be a %T cannot be read", value)
	}
	return value, err
}

var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(maxChunk)) // The options are valid.
		return encoder
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFrame)) // The options are valid.
		return decoder
	})
)

// packed marks a frame's first byte when the rest is compressed. Layers from msb, and files, come uncompressed.
const packed = 0x80

// codec has the signatures that gRPC asks for.
type codec struct{}

func (codec) Name() string { return "frames" }

func (codec) Marshal(message any) ([]byte, error) {
	f := message.(*frame)
	if len(f.body) >= worthPacking && (f.kind == kindData || f.kind == kindOutput) {
		return packer().EncodeAll(f.body, []byte{byte(f.kind) | packed}), nil
	}
	return append([]byte{byte(f.kind)}, f.body...), nil
}

func (codec) Unmarshal(data []byte, message any) (err error) {
	if len(data) == 0 {
		return errors.New("an empty frame")
	}
	f := message.(*frame)
	if f.kind, f.body = kind(data[0]&^packed), data[1:]; data[0]&packed != 0 {
		f.body, err = unpacker().DecodeAll(f.body, nil)
	}
	return err
}

// sender lets several goroutines send on one stream, until it is closed.
type sender struct {
	mu     sync.Mutex
	stream interface{ SendMsg(any) error }
}

func (s *sender) send(k kind, body []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == nil {
		return io.ErrClosedPipe
	}
	if s.stream.SendMsg(&frame{k, body}) != nil {
		return io.ErrClosedPipe // The receiving half learns why.
	}
	return nil
}

func (s *sender) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stream = nil
}

// frameWriter sends what is written as frames of one kind.
type frameWriter struct {
	to   *sender
	kind kind
}

func (w frameWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, maxChunk) {
		if err := w.to.send(w.kind, chunk); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// Join makes a connection of a program's two streams. Unlike theirs, its Close ends a read or a write that waits.
func Join(in io.Reader, out io.WriteCloser) net.Conn {
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(theirs, in)
		_ = theirs.Close()
	}()
	go func() {
		_, _ = io.Copy(out, theirs)
		_, _ = out.Close(), theirs.Close()
	}()
	return ours
}

// watched tells when a connection has been closed, which gRPC does once that has failed or gone silent.
type watched struct {
	net.Conn
	closed chan struct{}
	once   sync.Once
}

func watch(conn net.Conn) *watched { return &watched{Conn: conn, closed: make(chan struct{})} }

func (w *watched) Close() error {
	w.once.Do(func() { close(w.closed) })
	return w.Conn.Close()
}
