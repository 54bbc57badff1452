// Package host is the one door to a machine's msb store: its sandboxes, volumes, secrets and images.
//
// The store may be on another machine than its caller. So each operation is whole, takes its own locks, and
// takes and gives plain data. It holds no callback and no open file, and it reads no path of the
// caller's. Bytes cross as a stream, and an operation that needs the caller's help on its way is an Exchange.
package host

import (
	"context"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/access"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/imagestore"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/volumestore"
)

// System is the machine that a store is on. Tests pass in their own.
type System struct {
	msb.System
	// BootID names this boot of the machine.
	BootID string
	// Summon reaches the store's monitor, and starts it if need be.
	Summon func(context.Context, daemon.Summons) error
}

// Local is this machine.
func Local() System { return System{System: msb.Local(), BootID: bootID(), Summon: daemon.Summon} }

// MinMsbVersion is the oldest msb that a host may have.
const MinMsbVersion = msb.MinVersion

// Settings choose a store. An empty path means msb's own default.
type Settings struct {
	MsbPath, MsbHome string
	// TakeOver is the user's word that the holders of existing objects are gone.
	TakeOver bool
	// Version is that of this program, by which a newer monitor replaces an older one.
	Version string
	// ImportSuffix is "@ADDRESS" for another host than the provider's own.
	ImportSuffix string
	// Served means that the caller is on another machine.
	Served bool
}

// Host is one store, on any machine. It is safe for concurrent use.
type Host struct {
	Store
	Sandboxes Sandboxes
	Volumes   Volumes
	Secrets   Secrets
	Images    Images
	Streams   Streams
	Backups   Backups
	// Near is nil for a store on this machine.
	Near *Near
	// Pod is nil unless the host is a cluster, where each sandbox has a store of its own in its pod. It connects to nothing.
	Pod func(sandbox string) *Host
}

// IsCluster reports whether the host has a store for each sandbox.
func (h *Host) IsCluster() bool { return h.Pod != nil }

// Of is the store that has a sandbox.
func (h *Host) Of(sandbox string) *Host {
	if h.IsCluster() {
		return h.Pod(sandbox)
	}
	return h
}

// Far reports whether the store is on another machine, whose word counts for its own sandboxes and for nothing else.
func (h *Host) Far() bool { return h.Near != nil }

// Machine is a store on this machine.
type Machine struct {
	*Host
	Monitor Monitor
	store   *store
}

// store is what lies behind the door.
type store struct {
	sandbox.Stores
	images *imagestore.Store
	claims *claim.Registry
	// opened is the start of the run, which for Terraform is one plan or one apply.
	opened hostfile.Instant
	served bool

	admissions *admissions
}

// Open runs nothing and writes nothing.
func Open(system System, settings Settings) (*Machine, error) {
	client, err := msb.New(system.System, settings.MsbPath, settings.MsbHome)
	if err != nil {
		return nil, err
	}
	s := &store{
		Stores: sandbox.Stores{Msb: client, Records: state.Store{Msb: client}, Secrets: secretstore.Store{Msb: client}, Volumes: volumestore.Store{Msb: client}, HostBoot: system.BootID},
		images: imagestore.New(client),
		opened: hostfile.ThisInstant(),
		claims: &claim.Registry{Dir: client.RecordsDir(), Parts: client.DataElsewhere(), Files: client.Files(), TakeOver: settings.TakeOver, ImportSuffix: settings.ImportSuffix},
		served: settings.Served,

		admissions: &admissions{byVM: map[string]*admission{}},
	}
	monitor := Monitor{s, system.Summon, settings.Version}
	return &Machine{Monitor: monitor, store: s, Host: &Host{
		Store: wholeStore{s, monitor}, Sandboxes: sandboxes{s}, Volumes: volumes{s}, Secrets: secrets{s}, Images: images{s},
		Streams: streams{access.Store{Store: s.Records}, s.admissions}, Backups: backups{s},
	}}, nil
}

// Abandon frees what a run has held, without Close's word that Terraform has the resources.
func (m *Machine) Abandon() {
	m.store.images.CloseExports()
	m.store.claims.Abandon()
}

// Paths are places on this machine. KnownHosts has the key that Streams.SSH shows.
type Paths struct{ Home, Records, Volumes, KnownHosts string }

// Paths says where the store is.
func (m *Machine) Paths() Paths { return pathsOf(m.store.Msb) }

func pathsOf(client *msb.Client) Paths {
	return Paths{Home: client.Home(), Records: client.RecordsDir(), Volumes: client.Volumes.Path(""), KnownHosts: sshproxy.KnownHosts(client)}
}

// Ref is a resource that speaks of its object.
type Ref struct {
	Name string
	// Claim has no holder until the resource has been created.
	claim.Claim
	// Adopt identifies an object that the user has imported, until an apply has taken it from Predecessor.
	Adopt, Predecessor string
}

func (s *store) claimant(ref Ref) claim.Claimant {
	return s.claims.Claimant(ref.Claim, ref.Predecessor)
}

// confirm notes that a state has ref's holder. A state of 0.1.0 has its holder only in a part that Terraform
// drops when a provider dies. Such a ref gets the holder on record, if that record is its owner's.
func (s *store) confirm(ref Ref, recorded claim.Claim) Ref {
	if ref.Holder == "" {
		if ref.Holder = recorded.Holder; recorded.Owner != ref.Owner || recorded.Holder == "" {
			ref.Holder = claim.NewHolder()
		}
	}
	s.claims.Confirm(ref.Holder)
	return ref
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
