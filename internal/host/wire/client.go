package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// ErrLost means that the connection has ended or gone silent, so that nobody knows how far a call got.
var ErrLost = errors.New("the connection was lost")

// tidyingTimeout is longer than any operation takes to tidy up after a cancel.
const tidyingTimeout = 15 * time.Minute

// Client makes calls over one connection, which it never makes again.
type Client struct {
	rpc  *grpc.ClientConn
	conn *watched
}

// NewClient takes a connection that is already private and authenticated.
func NewClient(conn net.Conn) (*Client, error) {
	c := &Client{conn: watch(conn)}
	var used atomic.Bool
	var err error
	c.rpc, err = grpc.NewClient("passthrough:///host",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, ErrLost
			}
			return c.conn, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: pingAfter + pingTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(codec{}), grpc.MaxCallRecvMsgSize(maxFrame)),
	)
	if err != nil {
		return nil, err
	}
	c.rpc.Connect()
	go func() {
		<-c.conn.closed
		_ = c.rpc.Close()
	}()
	return c, nil
}

// Lost reports whether every further call would fail.
func (c *Client) Lost() bool {
	select {
	case <-c.conn.closed:
		return true
	default:
		return false
	}
}

// Close ends the connection, and so every call.
func (c *Client) Close() { _ = c.conn.Close() }

// Side is the client's part in a call. The server gets nothing for a field that is nil.
type Side struct {
	Input          io.Reader
	Output, Errors io.Writer
	// Asked may run several times at once. Told gets its messages in order.
	Asked    func(need json.RawMessage, w io.Writer) (answer json.RawMessage)
	Told     func(message json.RawMessage)
	Controls <-chan json.RawMessage
}

// Failure is an operation's own error.
type Failure string

func (f Failure) Error() string { return string(f) }

// Call runs an operation to its end. When ctx ends, the operation is cancelled, and may still ask for things while it tidies up.
func (c *Client) Call(ctx context.Context, operation string, arguments json.RawMessage, side Side) (value json.RawMessage, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var answering sync.WaitGroup
	defer answering.Wait()
	defer end()
	stream, err := c.rpc.NewStream(life, bothWays, callMethod)
	if err != nil {
		return nil, ErrLost
	}
	asked, out := request{Operation: operation, Arguments: arguments}, &sender{stream: stream}
	if deadline, limited := ctx.Deadline(); limited {
		asked.Timeout = max(time.Until(deadline), 1)
	}
	_ = out.send(kindRequest, Encode(asked)) // The next receive fails too.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go steer(ctx, life, end, out, side.Controls)

	// The server's word must not hide that the output did not all arrive.
	var unwritten error
	var inputTaken bool
	for f := (frame{}); stream.RecvMsg(&f) == nil; f = (frame{}) {
		switch f.kind {
		case kindResult:
			done, err := Decode[result](f.body)
			if err == nil && done.Error != "" {
				err = Failure(done.Error)
			}
			return done.Value, cmp.Or(unwritten, err)
		case kindOutput, kindErrors:
			to := side.Output
			if f.kind == kindErrors {
				to = side.Errors
			}
			if to != nil && unwritten == nil {
				if _, unwritten = to.Write(f.body); unwritten != nil {
					cancel(unwritten)
				}
			}
		case kindTell:
			if side.Told != nil {
				side.Told(f.body)
			}
		case kindAsk:
			switch q, _ := Decode[question](f.body); {
			case q.Need != nil && side.Asked != nil:
				answering.Go(func() { c.answer(life, q.ID, func(w io.Writer) []byte { return side.Asked(q.Need, w) }) })
			case q.Need == nil && side.Input != nil && !inputTaken:
				// A read of a terminal cannot be ended, so the call does not wait for this.
				inputTaken = true
				go c.answer(life, q.ID, func(w io.Writer) []byte { return sendInput(w, side.Input) })
			default:
				return nil, Failure("it asked for something that is no part of " + operation)
			}
		}
	}
	return nil, ErrLost
}

// steer passes on the controls, and a cancel.
func steer(ctx, life context.Context, end func(), out *sender, controls <-chan json.RawMessage) {
	for ctx.Err() == nil {
		select {
		case control := <-controls:
			_ = out.send(kindControl, control)
		case <-ctx.Done():
		}
	}
	_ = out.send(kindCancel, []byte(context.Cause(ctx).Error()))
	select {
	case <-life.Done():
	case <-time.After(tidyingTimeout):
		end()
	}
}

// sendInput gives the text of a failure, or nothing.
func sendInput(w io.Writer, input io.Reader) []byte {
	if _, err := io.CopyBuffer(w, struct{ io.Reader }{input}, make([]byte, maxChunk)); err != nil {
		return []byte(err.Error())
	}
	return nil
}

// answer ignores a failure, which the call itself meets too.
func (c *Client) answer(life context.Context, id int64, produce func(io.Writer) []byte) {
	stream, err := c.rpc.NewStream(life, bothWays, answerMethod)
	if err != nil {
		return
	}
	out := &sender{stream: stream}
	_ = out.send(kindAnswering, Encode(id))
	_ = out.send(kindAnswer, produce(frameWriter{out, kindData}))
	out.close()
	_, _ = stream.CloseSend(), stream.RecvMsg(&frame{})
}
