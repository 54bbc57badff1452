// Package hosts opens the host that an address names, once for each run.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/overssh"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

const (
	// Variable has the address of the default host.
	Variable = "MSBTF_HOST"
	// Local is the address of this machine.
	Local = "local"
)

// Check says what is wrong with an address, to follow the name of its attribute or flag.
func Check(address string) error {
	if address == "" || address == Local {
		return nil
	}
	if IsCluster(address) {
		_, err := kubeapi.Parse(address)
		return err
	}
	_, err := overssh.Parse(address)
	return err
}

// IsCluster reports whether an address means a namespace of a Kubernetes cluster.
func IsCluster(address string) bool { return strings.HasPrefix(address, kubeapi.Scheme) }

// Words are the parts of an address that tell its host from others. The address has been checked.
func Words(address string) string {
	if IsCluster(address) {
		return strings.TrimPrefix(address, kubeapi.Scheme)
	}
	parsed, _ := overssh.Parse(address)
	return parsed.Host + "-" + parsed.Port + "-" + parsed.Home
}

// OrDefault is the address that a user has given, or else that in Variable.
func OrDefault(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	address := strings.TrimSpace(os.Getenv(Variable))
	if err := Check(address); err != nil {
		return "", fmt.Errorf("%s %w", Variable, err)
	}
	return address, nil
}

// Dial connects to a store on another machine.
type Dial func(context.Context, overssh.Address, host.Settings) (remote.Connection, error)

// Pool has every host of one run. It connects to none until that is needed.
type Pool struct {
	System host.System
	// Settings are for each host, apart from a store that its address names.
	Settings host.Settings
	// Default is the address that a resource has unless it names another.
	Default string
	// Program and CacheDir are those of program.Finder.
	Program, CacheDir string
	// Redial is that of remote.Client.
	Redial bool
	// Dial is nil for the system's ssh.
	Dial Dial
	// Kubernetes and Network are for each cluster.
	Kubernetes kubernetes.Settings
	Network    outbound.Network

	mu      sync.Mutex
	machine *host.Machine
	far     map[string]Far
}

// Far is a store on another machine.
type Far struct {
	*host.Host
	// Run runs a command of this program there. A cluster runs it in the pod of the sandbox.
	Run func(ctx context.Context, sandbox string, args []string, stdout, stderr io.Writer) (status int, err error)
}

func (p *Pool) settingsFor(address string) host.Settings {
	settings := p.Settings
	if address != cmp.Or(p.Default, Local) {
		settings.ImportSuffix = "@" + address
	}
	return settings
}

// Machine is the store on this machine.
func (p *Pool) Machine() (_ *host.Machine, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machine == nil {
		p.machine, err = host.Open(p.System, p.settingsFor(Local))
	}
	return p.machine, err
}

// IsLocal reports whether an address means this machine.
func IsLocal(address string) bool { return cmp.Or(address, Local) == Local }

// Open runs nothing and writes nothing.
func (p *Pool) Open(address string) (*host.Host, error) {
	if !IsLocal(address) {
		far, err := p.OpenFar(address)
		return far.Host, err
	}
	machine, err := p.Machine()
	if err != nil {
		return nil, err
	}
	return machine.Host, nil
}

// PathsHere are those of the store on this machine that goes with a host: the host's own, or the one that has its host.Near.
func (p *Pool) PathsHere(h *host.Host) host.Paths {
	if h.Far() {
		return h.Near.Paths()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.machine.Paths()
}

// Close is host.Store's Close for every host, side by side.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures := make(chan error, len(p.far))
	for _, far := range p.far {
		go func() { failures <- far.Close() }()
	}
	var err error
	if p.machine != nil {
		err = p.machine.Close()
	}
	for range p.far {
		err = errors.Join(err, <-failures)
	}
	clear(p.far)
	return err
}
