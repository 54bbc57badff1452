package remote

import (
	"context"
	"encoding/json"
	"net"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// Server is one caller's way into this machine's store.
type Server struct {
	machine  *host.Machine
	system   host.System
	settings host.Settings
}

// NewServer runs nothing and writes nothing.
func NewServer(system host.System, settings host.Settings) (*Server, error) {
	settings.Served = true
	machine, err := host.Open(system, settings)
	return &Server{machine, system, settings}, err
}

// Greeting is for the carrier to send, before Serve.
func (s *Server) Greeting(ctx context.Context) (Greeting, error) {
	facts, err := s.machine.Describe(ctx)
	return Greeting{facts, s.settings.Version}, err
}

// Serve returns once the connection has ended, and every operation has tidied up as after a cancel.
func (s *Server) Serve(ctx context.Context, conn net.Conn) {
	bound := map[string]wire.Handler{}
	for name, handler := range handlers {
		bound[name] = func(ctx context.Context, call *wire.Call, arguments json.RawMessage) (json.RawMessage, error) {
			return handler(ctx, far{s.machine, call, s}, arguments)
		}
	}
	wire.Serve(ctx, conn, bound)
	s.machine.Abandon()
}
