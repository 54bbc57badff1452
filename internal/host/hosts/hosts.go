// Package hosts opens the host that an address names, once for each run.
package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/overssh"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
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
	_, err := overssh.Parse(address)
	return err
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

	mu      sync.Mutex
	machine *host.Machine
	far     map[string]Far
}

// Far is a store on another machine.
type Far struct {
	*host.Host
	Client *remote.Client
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

// OpenFar is Open for an address that is not local.
func (p *Pool) OpenFar(address string) (Far, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if far, open := p.far[address]; open {
		return far, nil
	}
	parsed, err := overssh.Parse(address)
	if err != nil {
		return Far{}, fmt.Errorf("the host %w", err)
	}
	settings := p.settingsFor(address)
	if settings.MsbHome = cmp.Or(parsed.Home, settings.MsbHome); settings.MsbHome != "" && !lexical.IsAnchored(settings.MsbHome) {
		return Far{}, fmt.Errorf("msb_home is a relative path, which has no directory to start in on %s: start it with / or ~/", address)
	}
	flags := []string{"--host=" + address, "--msb-home=" + p.Settings.MsbHome, "--msb-path=" + p.Settings.MsbPath}
	given := cmp.Or(p.Program, os.Getenv(program.Variable))
	if given != "" {
		if given, err = hostfile.Absolute("", given); err != nil {
			return Far{}, fmt.Errorf("host_program: %w", err)
		}
		flags = append(flags, "--host-program="+given)
	}
	near, err := host.OpenNear(p.System, address, slices.DeleteFunc(flags, func(flag string) bool { return strings.Index(flag, "=") == len(flag)-1 }))
	if err != nil {
		return Far{}, err
	}
	client := &remote.Client{Address: address, Redial: p.Redial, Dial: func(ctx context.Context) (remote.Connection, error) {
		if p.Dial != nil {
			return p.Dial(ctx, parsed, settings)
		}
		programs := program.Finder{Given: given, Executable: p.System.Executable, Release: program.ReleaseOf(settings.Version), CacheDir: p.CacheDir}
		return overssh.Dial(ctx, parsed, settings, programs)
	}}
	if p.far == nil {
		p.far = map[string]Far{}
	}
	p.far[address] = Far{client.Host(near), client}
	return p.far[address], nil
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
