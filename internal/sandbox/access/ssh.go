package access

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// SSH serves one connection to an active sandbox.
func (s Store) SSH(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	s.Msb = s.Msb.Trusted()
	e, err := s.openActive(ctx, name)
	if err != nil {
		return err
	}
	defer e.Close()
	defer time.AfterFunc(startGrace, e.Close).Stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go s.watchBoot(ctx, name, e.Record.BootID(), cancel)
	guest := sshproxy.Guest{Msb: s.Msb, Sandbox: name, User: cmp.Or(e.Record.VM.Defaults.User, "root"), Workdir: path.Join("/", e.VM.Workdir)}
	return guest.Serve(ctx, in, out, func() {
		s.noteUse(e.Record)
		e.Close()
	})
}

// watchBoot calls ended once the VM has stopped or crashed. msb's server does not notice that, and its client would wait for ever.
func (s Store) watchBoot(ctx context.Context, name, bootID string, ended func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
		if e, err := s.Open(ctx, name, state.Unlocked); err == nil && (e.Record == nil || e.Record.BootID() != bootID) {
			ended(errors.New("its VM has stopped"))
		}
	}
}

// Any state of an owner may take over, and destroy, what a killed create of that owner has left. noteUse
// ends that for a sandbox and its volumes, which may now hold work.
func (s Store) noteUse(r *state.Record) {
	claims := claim.Registry{Dir: s.Msb.RecordsDir(), Files: s.Msb.Files()}
	claims.NoteUse(r.Owner, state.Object(r.Spec.Name))
	for _, mount := range r.Spec.Mounts {
		if mount.Volume != "" {
			claims.NoteUse(r.Owner, claim.Object{Kind: claim.Volume, Name: mount.Volume})
		}
	}
}
