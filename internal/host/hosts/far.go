package hosts

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/overssh"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/remote"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// OpenFar is Open for an address that is not local.
func (p *Pool) OpenFar(address string) (Far, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if far, open := p.far[address]; open {
		return far, nil
	}
	if err := Check(address); err != nil {
		return Far{}, fmt.Errorf("the host %w", err)
	}
	programs := program.Finder{Executable: p.System.Executable, Release: program.ReleaseOf(p.Settings.Version), CacheDir: p.CacheDir}
	if given := cmp.Or(p.Program, os.Getenv(program.Variable)); given != "" {
		var err error
		if programs.Given, err = hostfile.Absolute("", given); err != nil {
			return Far{}, fmt.Errorf("host_program: %w", err)
		}
	}
	flags := []string{"--host=" + address, "--msb-home=" + p.Settings.MsbHome, "--msb-path=" + p.Settings.MsbPath, "--host-program=" + programs.Given}
	near, err := host.OpenNear(p.System, address, slices.DeleteFunc(flags, func(flag string) bool { return strings.Index(flag, "=") == len(flag)-1 }))
	if err != nil {
		return Far{}, err
	}
	open := p.openMachine
	if IsCluster(address) {
		open = p.openCluster
	}
	far, err := open(near, programs)
	if err != nil {
		return Far{}, err
	}
	if p.far == nil {
		p.far = map[string]Far{}
	}
	p.far[address] = far
	return far, nil
}

func (p *Pool) openMachine(near *host.Near, programs program.Finder) (Far, error) {
	address, _ := overssh.Parse(near.Address) // It has been checked.
	settings := p.settingsFor(near.Address)
	if settings.MsbHome = cmp.Or(address.Home, settings.MsbHome); settings.MsbHome != "" && !lexical.IsAnchored(settings.MsbHome) {
		return Far{}, fmt.Errorf("msb_home is a relative path, which has no directory to start in on %s: start it with / or ~/", near.Address)
	}
	client := &remote.Client{Address: near.Address, Redial: p.Redial, Dial: func(ctx context.Context) (remote.Connection, error) {
		if p.Dial != nil {
			return p.Dial(ctx, address, settings)
		}
		return overssh.Dial(ctx, address, settings, programs)
	}}
	return Far{client.Host(near), func(ctx context.Context, _ string, args []string, stdout, stderr io.Writer) (int, error) {
		return client.Run(ctx, args, stdout, stderr)
	}}, nil
}

func (p *Pool) openCluster(near *host.Near, programs program.Finder) (Far, error) {
	address, _ := kubeapi.Parse(near.Address) // It has been checked.
	cache, err := hostfile.CacheDir(p.CacheDir)
	cluster := &kubernetes.Cluster{
		Address: address, Near: near, Settings: p.Kubernetes, Host: p.settingsFor(near.Address), Programs: programs,
		Registry: oci.Client{Network: p.Network}, Shelf: filepath.Join(cache, "cluster-images"), Redial: p.Redial,
	}
	return Far{cluster.Open(), cluster.Run}, err
}
