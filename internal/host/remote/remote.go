// Package remote has the operations of host over a byte stream: a host.Host for the caller, and the server for the far side.
package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Connection leads to a server that has said its greeting.
type Connection struct {
	net.Conn
	Greeting Greeting
	// Explain gives the carrier's own words for a connection that was lost. It may be nil.
	Explain func() string
}

// Greeting is the first thing that a server says, so that a plan need not ask for it.
type Greeting struct {
	host.Facts
	Version string
}

// Client reaches one host. It connects at its first call, and one connection carries all of them.
type Client struct {
	// Address names the host in messages.
	Address string
	Dial    func(context.Context) (Connection, error)
	// Redial is for a command that runs for days. Without it the first failure stands, so that a run waits for a host only once.
	Redial bool

	mu      sync.Mutex
	attempt *attempt
	// creates is set by each operation that can make an object for a new resource.
	creates atomic.Bool
	// sources has the secret.Source of each sealed revision, which cannot change.
	sources sync.Map
}

// attempt is one try to connect. Its other fields may be read once done is closed.
type attempt struct {
	done   chan struct{}
	cancel func()
	Connection
	calls *wire.Client
	err   error
}

func (a *attempt) isOver() bool {
	select {
	case <-a.done:
		return a.err != nil || a.calls.Lost()
	default:
		return false
	}
}

// Unreachable is the error of a host whose objects are unknown, and not gone.
type Unreachable struct{ error }

// Refusal is the error of a Dial that knows why there is nothing to connect to.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func (c *Client) connect(ctx context.Context) (*attempt, error) {
	c.mu.Lock()
	if c.attempt != nil && c.Redial && c.attempt.isOver() {
		c.attempt.close()
		c.attempt = nil
	}
	if c.attempt == nil {
		// The connection outlives the call that happens to be first.
		life, cancel := context.WithCancel(context.WithoutCancel(ctx))
		a := &attempt{done: make(chan struct{}), cancel: cancel}
		c.attempt = a
		go func() {
			defer close(a.done)
			if a.Connection, a.err = c.Dial(life); a.err == nil {
				a.calls, a.err = wire.NewClient(a.Conn)
			}
		}()
	}
	a := c.attempt
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting to %s was stopped: %w", c.Address, context.Cause(ctx))
	case <-a.done:
	}
	if errors.As(a.err, new(Refusal)) {
		return nil, a.err
	}
	if a.err != nil {
		return nil, Unreachable{fmt.Errorf("cannot reach the host %s: %s", c.Address, lexical.PlainText(a.err.Error()))}
	}
	return a, nil
}

func (a *attempt) close() {
	if a.cancel(); a.calls != nil {
		a.calls.Close()
	}
}

// hangUp ends the connection. If one is up, last runs first.
func (c *Client) hangUp(last func() error) (err error) {
	c.mu.Lock()
	a := c.attempt
	c.mu.Unlock()
	if a == nil {
		return nil
	}
	select {
	case <-a.done:
		if !a.isOver() {
			err = last()
		}
	default:
		a.cancel()
		<-a.done
	}
	a.close()
	return err
}

// stopped is an error that came after a cancel. It has the host's words, and still counts as that cancel.
type stopped struct{ text, cause error }

func (s stopped) Error() string { return s.text.Error() }

func (s stopped) Unwrap() error { return s.cause }

func (c *Client) call(ctx context.Context, operation string, arguments json.RawMessage, side wire.Side) (json.RawMessage, error) {
	a, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	value, err := a.calls.Call(ctx, operation, arguments, side)
	if failure, failed := errors.AsType[wire.Failure](err); failed {
		if err = fmt.Errorf("on %s: %s", c.Address, lexical.PlainText(string(failure))); ctx.Err() != nil {
			err = stopped{err, context.Cause(ctx)}
		}
	} else if errors.Is(err, wire.ErrLost) {
		var words string
		if a.Explain != nil {
			words = lexical.PlainText(a.Explain())
		}
		err = Unreachable{fmt.Errorf("the connection to the host %s was lost: %s", c.Address, cmp.Or(words, "it has stopped answering"))}
	}
	return value, err
}

// Host gives the operations.
func (c *Client) Host(near *host.Near) *host.Host {
	return &host.Host{Store: &store{client: c}, Sandboxes: sandboxes{c}, Volumes: volumes{c}, Secrets: secrets{c}, Images: images{c}, Streams: streams{c}, Backups: backups{c}, Near: near}
}
