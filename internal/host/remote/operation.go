package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// far is what the server's half of an operation works with.
type far struct {
	*host.Machine
	*wire.Call
	server *Server
}

// handlers has the server's half of each operation, by its name.
var handlers = map[string]func(context.Context, far, json.RawMessage) (json.RawMessage, error){}

// none stands for no arguments, or no result.
type none struct{}

// operation joins the two halves of one call by their types.
type operation[Arguments, Result any] struct{ name string }

func define[Arguments, Result any](name string, serve func(context.Context, far, Arguments) (Result, error)) operation[Arguments, Result] {
	handlers[name] = func(ctx context.Context, f far, text json.RawMessage) (json.RawMessage, error) {
		arguments, err := wire.Decode[Arguments](text)
		if err != nil {
			return nil, err
		}
		result, err := serve(ctx, f, arguments)
		return wire.Encode(result), err
	}
	return operation[Arguments, Result]{name}
}

// defineAction is define for an operation with no result.
func defineAction[Arguments any](name string, serve func(context.Context, far, Arguments) error) operation[Arguments, none] {
	return define(name, func(ctx context.Context, f far, arguments Arguments) (none, error) {
		return none{}, serve(ctx, f, arguments)
	})
}

func (o operation[Arguments, Result]) call(ctx context.Context, c *Client, arguments Arguments) (Result, error) {
	return o.callWith(ctx, c, arguments, wire.Side{})
}

func (o operation[Arguments, Result]) callWith(ctx context.Context, c *Client, arguments Arguments, side wire.Side) (Result, error) {
	value, err := c.call(ctx, o.name, wire.Encode(arguments), side)
	result, unreadable := wire.Decode[Result](value)
	return result, cmp.Or(err, unreadable)
}

// run is callWith for an operation with no result.
func (o operation[Arguments, Result]) run(ctx context.Context, c *Client, arguments Arguments, side wire.Side) error {
	_, err := o.callWith(ctx, c, arguments, side)
	return err
}

// exchange is the caller's half of an operation that has needs. input may be nil.
func exchange[Need, Answer, Arguments, Result any](ctx context.Context, c *Client, o operation[Arguments, Result], arguments Arguments, input io.Reader) *host.Exchange[Need, Answer, Result] {
	return host.Begin(func(ask func(Need, io.Writer) Answer) (Result, error) {
		return o.callWith(ctx, c, arguments, wire.Side{Input: input, Asked: func(text json.RawMessage, w io.Writer) json.RawMessage {
			need, err := wire.Decode[Need](text)
			if err != nil {
				return nil
			}
			return wire.Encode(ask(need, w))
		}})
	})
}

// ask is the server's half of one need.
func ask[Answer, Need any](call *wire.Call, need Need, w io.Writer) (answer Answer, err error) {
	text, err := call.Ask(wire.Encode(need), w)
	if err != nil {
		return answer, err
	}
	return wire.Decode[Answer](text)
}

// listen is exchange for messages that need no answer, and so cost no round trip.
func listen[Message, Arguments, Result any](ctx context.Context, c *Client, o operation[Arguments, Result], arguments Arguments) *host.Exchange[Message, struct{}, Result] {
	return host.Begin(func(pass func(Message, io.Writer) struct{}) (Result, error) {
		return o.callWith(ctx, c, arguments, wire.Side{Told: func(text json.RawMessage) {
			if message, err := wire.Decode[Message](text); err == nil {
				pass(message, nil)
			}
		}})
	})
}

// tell is the server's half of listen.
func tell[Message, Result any](call *wire.Call, e *host.Exchange[Message, struct{}, Result]) (Result, error) {
	return host.Receive(e, func(message Message) {
		_ = call.Tell(wire.Encode(message)) // A lost connection cancels the operation.
	})
}
