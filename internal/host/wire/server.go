package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// ErrCallerGone ends each call whose connection has been lost.
var ErrCallerGone = errors.New("the connection to the caller was lost")

// cancelGrace lets the client's cancel, which has the words for a time limit, arrive before the server's own limit.
const cancelGrace = 2 * time.Second

// Handler serves one operation. Its value counts beside an error too.
type Handler func(ctx context.Context, call *Call, arguments json.RawMessage) (value json.RawMessage, err error)

type server struct {
	base     context.Context
	handlers map[string]Handler
	// waiting has a waiter for each question that has no answer yet.
	waiting sync.Map
	lastID  atomic.Int64
}

type waiter struct {
	frames chan frame
	gone   chan struct{}
}

// Serve answers calls until the connection or ctx ends. It then cancels them, and waits until each has tidied up.
func Serve(ctx context.Context, conn net.Conn, handlers map[string]Handler) {
	s := &server{base: context.WithoutCancel(ctx), handlers: handlers}
	rpc := grpc.NewServer(
		grpc.ForceServerCodec(codec{}), grpc.MaxRecvMsgSize(maxFrame), grpc.WaitForHandlers(true), grpc.UnknownServiceHandler(s.route),
		grpc.ConnectionTimeout(pingAfter+pingTimeout), grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
	)
	listener := &oneConnection{conn: watch(conn)}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	_ = rpc.Serve(listener) // It ends with the connection.
	rpc.Stop()
}

// oneConnection is a listener that opens no port.
type oneConnection struct {
	conn     *watched
	accepted bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.conn.closed
	return nil, net.ErrClosed
}

func (l *oneConnection) Close() error { return l.conn.Close() }

func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }

func (s *server) route(_ any, stream grpc.ServerStream) error {
	var first frame
	if err := stream.RecvMsg(&first); err != nil {
		return err
	}
	if first.kind == kindAnswering {
		return s.takeAnswer(stream, first)
	}
	asked, err := Decode[request](first.body)
	if err != nil {
		return err
	}
	return s.serve(stream, asked)
}

func (s *server) serve(stream grpc.ServerStream, asked request) error {
	ctx, cancel := context.WithCancelCause(s.base)
	defer cancel(nil)
	if asked.Timeout != 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, asked.Timeout+cancelGrace)
		defer stop()
	}
	controls := make(chan json.RawMessage)
	call := &Call{Controls: controls, server: s, out: &sender{stream: stream}, ended: stream.Context().Done(), cancel: cancel}
	defer call.out.close()
	go func() {
		for f := (frame{}); stream.RecvMsg(&f) == nil; f = (frame{}) {
			if f.kind == kindCancel {
				cancel(errors.New(string(f.body)))
				continue
			}
			select {
			case controls <- f.body:
			case <-call.ended:
			}
		}
		cancel(ErrCallerGone)
	}()
	var done result
	err := fmt.Errorf("this program has no operation %q", asked.Operation)
	if handler := s.handlers[asked.Operation]; handler != nil {
		done.Value, err = handler(ctx, call, asked.Arguments)
	}
	if err != nil {
		done.Error = err.Error()
	}
	return call.out.send(kindResult, Encode(done))
}

// takeAnswer hands the frames of an answer to the goroutine that has asked.
func (s *server) takeAnswer(stream grpc.ServerStream, first frame) error {
	id, err := Decode[int64](first.body)
	stored, found := s.waiting.LoadAndDelete(id)
	if err != nil || !found {
		return err
	}
	w := stored.(waiter)
	defer close(w.frames)
	for f := (frame{}); stream.RecvMsg(&f) == nil; f = (frame{}) {
		select {
		case w.frames <- f:
		case <-w.gone:
			return nil
		}
	}
	return nil
}

// Call is one operation under way, as the server sees it.
type Call struct {
	// Controls are what the client says on the way, such as a signal.
	Controls <-chan json.RawMessage

	server *server
	out    *sender
	ended  <-chan struct{}
	cancel context.CancelCauseFunc
}

// Ask puts a need to the client. The bytes that come with the answer go to w, which is nil where there are none.
func (c *Call) Ask(need json.RawMessage, w io.Writer) (answer json.RawMessage, err error) {
	id, waits := c.server.lastID.Add(1), waiter{make(chan frame), make(chan struct{})}
	c.server.waiting.Store(id, waits)
	defer c.server.waiting.Delete(id)
	defer close(waits.gone)
	for open := c.out.send(kindAsk, Encode(question{id, need})) == nil; open; {
		var f frame
		select {
		case f, open = <-waits.frames:
		case <-c.ended:
			open = false
		}
		if f.kind == kindAnswer {
			return f.body, nil
		}
		if f.kind == kindData && w != nil {
			if _, err := w.Write(f.body); err != nil {
				return nil, err
			}
		}
	}
	// The operation must see its end no later than the missing answer.
	c.cancel(ErrCallerGone)
	return nil, ErrCallerGone
}

// Tell sends a message that needs no answer.
func (c *Call) Tell(message json.RawMessage) error { return c.out.send(kindTell, message) }

// Output leads to the client's.
func (c *Call) Output() io.Writer { return frameWriter{c.out, kindOutput} }

// Errors is a second Output.
func (c *Call) Errors() io.Writer { return frameWriter{c.out, kindErrors} }

// Input is the client's. A lost connection is an error, and never an end of the input. It must be closed.
func (c *Call) Input() io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		failure, err := c.Ask(nil, writer)
		if len(failure) > 0 {
			err = errors.New(string(failure))
		}
		_ = writer.CloseWithError(err)
	}()
	return reader
}
