// Package microvm describes msb's sandboxes, volumes and images as plain data. It runs nothing, so the
// code that decides and the two faces can use it without reaching msb.
package microvm

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
)

// The statuses in which a sandbox stays until someone acts.
const (
	StatusRunning = "running"
	StatusStopped = "stopped"
	StatusCrashed = "crashed"
	StatusPaused  = "paused"
)

// Sandbox is what msb reports of one sandbox.
type Sandbox struct {
	Name   string
	Status string // in lower case, and possibly one that we do not know
	// CreatedAt tells a sandbox from an earlier one of the same name.
	CreatedAt string
	// HasPendingChanges means that the next boot will differ from what runs now.
	HasPendingChanges bool
	// Placeholders are what the guest sees of each secret.
	Placeholders map[string]string
	// SecretOptions means that the msb that made the report has options for secrets. Only a
	// sandbox that has a secret shows that.
	SecretOptions bool
	// ImageDigest is that of its image's manifest.
	ImageDigest string
	// RootDiskKind is empty for a sandbox that does not boot from an image. RootDiskFile goes with RootDiskImage.
	RootDiskKind, RootDiskFile string
	Machine
	Settings
}

// Booted reports whether the guest has processes, which a stop would end.
func (s *Sandbox) Booted() bool { return s.Status == StatusRunning || s.Status == StatusPaused }

// Halted reports whether the VM is off, so that msb can start or remove it.
func (s *Sandbox) Halted() bool { return s.Status == StatusStopped || s.Status == StatusCrashed }

// Transient reports whether the VM should leave its status by itself.
func (s *Sandbox) Transient() bool {
	return s.Status == "created" || s.Status == "starting" || s.Status == "draining"
}

// The kinds of root disk that hold an overlay's upper layer.
const (
	RootDiskManaged = "managed"
	RootDiskImage   = "disk-image"
)

// Machine is the part of a sandbox that msb cannot change once it is created.
type Machine struct {
	Image   string
	Network Network
	Mounts  []Mount
	Ports   []Port
	// DebugLog makes msb log, among much else, what the policy refuses.
	DebugLog bool `json:",omitempty"`
}

// Network is a sandbox's access to the outside.
type Network struct {
	// OpenByDefault is only ever reported: the provider always denies what no rule allows.
	OpenByDefault bool
	Rules         []string
	DNSServers    []string
	// PrivateAnswers lets a name resolve to a private address.
	PrivateAnswers bool
	InterceptTLS   bool
	// OtherTLSPorts are intercepted beside 443, in rising order.
	OtherTLSPorts []int    `json:",omitempty"`
	UpstreamCAs   []string // paths
	TrustHostCAs  bool
	Strict        bool
	Limits        RateLimits
}

// RateLimits are per second, except for Connections. Zero is no limit.
type RateLimits struct {
	UploadBytes, DownloadBytes, UploadPackets, DownloadPackets, Connections int64
}

// Mount is a host path, or a named volume, in the guest.
type Mount struct {
	Host     string `json:"host,omitempty"`
	Volume   string `json:"volume,omitempty"`
	Guest    string `json:"guest"`
	ReadOnly bool   `json:"read_only,omitempty"`
	Quota    MiB    `json:"quota_mib,omitempty"`
}

// Port is a guest port that the host listens on.
type Port struct {
	Address  string `json:"host_bind"`
	Host     int    `json:"host_port"`
	Guest    int    `json:"guest_port"`
	Protocol string `json:"protocol"`
}

// HostAddress is where the host listens.
func (p Port) HostAddress() string { return net.JoinHostPort(p.Address, strconv.Itoa(p.Host)) }

// Collides reports whether the host cannot listen for both ports.
func (p Port) Collides(other Port) bool {
	everywhere := func(p Port) bool { return p.Address == "0.0.0.0" || p.Address == "::" }
	return p.Host == other.Host && p.Protocol == other.Protocol && (p.Address == other.Address || everywhere(p) || everywhere(other))
}

// Settings are the part of a sandbox that msb can change.
type Settings struct {
	CPUs, MaxCPUs     int
	Memory, MaxMemory MiB
	RootDisk          MiB
	Workdir           string
	Env, Labels       map[string]string
	Secrets           []Secret
}

// Modification changes a sandbox's Settings. What is zero in Set stays as it is.
type Modification struct {
	Set                                    Settings
	RemoveEnv, RemoveLabels, RemoveSecrets []string
}

// Empty reports whether m changes nothing.
func (m Modification) Empty() bool {
	s := m.Set
	return s.CPUs+s.MaxCPUs == 0 && s.Memory+s.MaxMemory+s.RootDisk == 0 && s.Workdir == "" &&
		len(s.Env)+len(s.Labels)+len(s.Secrets)+len(m.RemoveEnv)+len(m.RemoveLabels)+len(m.RemoveSecrets) == 0
}

// Sets reports whether m sets the named secret.
func (m Modification) Sets(secret string) bool {
	return slices.ContainsFunc(m.Set.Secrets, func(use Secret) bool { return use.Name == secret })
}

// Secret is how msb uses a value that the guest never sees.
type Secret struct {
	Name        string
	Hosts       []string
	Passthrough []string
	// Where the placeholder is replaced.
	Headers, Query, Body bool
	// HeaderFields is only ever reported: someone has narrowed Headers to these by hand.
	HeaderFields []string
}

// HasOptions reports whether s needs an msb that has options for secrets.
func (s Secret) HasOptions() bool { return !s.Headers || s.Query || s.Body || len(s.Passthrough) > 0 }

// Placeholder is what the guest sees in place of the named secret.
func Placeholder(name string) string { return "$MSB_" + name }

// SortedMounts puts mounts in one order, so that two lists can be compared.
func SortedMounts(mounts []Mount) []Mount {
	return slices.SortedFunc(slices.Values(mounts), func(a, b Mount) int { return strings.Compare(a.Guest, b.Guest) })
}

// SortedPorts is SortedMounts for ports.
func SortedPorts(ports []Port) []Port {
	return slices.SortedFunc(slices.Values(ports), func(a, b Port) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Address, b.Address))
	})
}
