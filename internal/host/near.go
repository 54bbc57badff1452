package host

import (
	"context"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy"
)

// Near is what this machine keeps for a store on another machine. It lies among the records of this machine's
// usual store, which no guest may mount. It needs no msb, and each refresh writes it anew.
type Near struct {
	// Address is as a user writes it, and Flags lead a command to the same store.
	Address string
	Flags   []string
	client  *msb.Client
}

// OpenNear runs nothing and writes nothing.
func OpenNear(system System, address string, flags []string) (*Near, error) {
	client, err := msb.New(system.System, "", "")
	return &Near{address, flags, client}, err
}

// Paths are those of this machine's usual store.
func (n *Near) Paths() Paths { return pathsOf(n.client) }

// Files is the file system of Dir.
func (n *Near) Files() hostfile.FS { return n.client.Files() }

// Dir is for one store, by whichever address that is reached.
func (n *Near) Dir(store claim.Location) string {
	return filepath.Join(n.client.RecordsDir(), "hosts", lexical.Key(store.ID()))
}

// KnownHosts is the file in which ssh finds the key that Streams.SSH shows. Each sandbox of a cluster has its own
// key, so its name in ssh is added to this path.
func (n *Near) KnownHosts() string {
	return filepath.Join(n.client.RecordsDir(), "hosts", lexical.Key(n.Address)+".known_hosts")
}

// Trust writes KnownHosts, with a suffix. The connection to the host has already proved whose key it is.
func (n *Near) Trust(suffix, publicKey string) error {
	line, err := sshproxy.KnownLine(publicKey)
	if err != nil {
		return err
	}
	return n.Files().Write(n.KnownHosts()+suffix, []byte(line), 0o600)
}

// Shell is the executable on this machine that runs commands in a sandbox of the store.
type Shell struct{ script shell.Script }

// Shell writes nothing.
func (n *Near) Shell(store claim.Location, ref Ref) Shell {
	return Shell{shell.Script{Msb: n.client, Sandbox: ref.Name, Owner: ref.Owner, Store: "@" + store.ID(), Flags: n.Flags}}
}

// Path is where the shell is.
func (s Shell) Path() string { return s.script.Path() }

// Install makes the shell run this version of the program.
func (s Shell) Install(ctx context.Context) error { return s.script.Install(ctx) }

// Mend is Install for a shell that is missing, or leads to another address.
func (s Shell) Mend(ctx context.Context) error {
	if s.script.Current() {
		return nil
	}
	return s.Install(ctx)
}

// Retire leaves a shell that refuses.
func (s Shell) Retire(ctx context.Context) error { return s.script.Retire(ctx) }
