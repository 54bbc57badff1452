package caller

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/transfer"
)

// Copy is one copy between this machine and a running guest.
type Copy struct {
	Sandbox, Source, Target string
	// In means that Target is the guest's, and otherwise Source is.
	In bool
	// Progress is given each byte that crosses.
	Progress io.Writer
}

// Run gives what was left out.
func (c Copy) Run(ctx context.Context, h *host.Host) (warnings []string, err error) {
	inGuest := func(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
		var complaint lexical.Head
		err := h.Streams.Exec(ctx, host.Program{VM: c.Sandbox, Args: args, InWorkdir: true}, io.TeeReader(stdin, c.Progress), io.MultiWriter(stdout, c.Progress), &complaint)
		if said := strings.TrimSpace(lexical.PlainText(string(complaint))); err != nil && said != "" {
			return errors.New(said)
		}
		return err
	}
	if c.In {
		return transfer.In(ctx, inGuest, c.Source, c.Target)
	}
	return transfer.Out(ctx, inGuest, c.Source, c.Target)
}
