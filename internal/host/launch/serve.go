package launch

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/wire"
)

// ServeCommand is the program's hidden command that start.sh runs.
const ServeCommand = "serve"

const greetingWord = "ready"

// Serve is the far side of a connection, on this process's input and output.
func Serve(ctx context.Context, version, mark, encodedSettings string) error {
	// The work that follows a lost connection must not die of it. A signal that is ignored would stay so in msb.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	text, err := base64.RawURLEncoding.DecodeString(encodedSettings)
	if err != nil {
		return err
	}
	settings, err := wire.Decode[host.Settings](text)
	if err != nil {
		return err
	}
	settings.Version = version
	if self, err := os.Executable(); err == nil {
		defer program.Keep(ctx, self)()
	}
	server, err := remote.NewServer(host.Local(), settings)
	if err != nil {
		return err
	}
	greeting, err := server.Greeting(ctx)
	if err != nil {
		return err
	}
	if _, err := fmt.Printf("\n%s %s %s\n", mark, greetingWord, wire.Encode(greeting)); err != nil {
		return err
	}
	server.Serve(ctx, wire.Join(os.Stdin, os.Stdout))
	return nil
}
