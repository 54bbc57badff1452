package msb

// The statuses in which a sandbox stays until someone acts.
const (
	StatusRunning = "running"
	StatusStopped = "stopped"
	StatusCrashed = "crashed"
	StatusPaused  = "paused"
)

// TransientStatuses are those that a sandbox should leave by itself.
var TransientStatuses = []string{"created", "starting", "draining"}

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
	// SecretOptions means that an msb with Features.SecretOptions made the report. Only a
	// sandbox that has a secret shows it.
	SecretOptions bool
	// ImageDigest is that of its image's manifest.
	ImageDigest string
	// RootDiskKind is empty for a sandbox that does not boot from an image. RootDiskFile goes with RootDiskImage.
	RootDiskKind, RootDiskFile string
	Machine
	Settings
}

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
	// OpenByDefault is only ever reported: CreateSandbox always denies what no rule allows.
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

// Settings are the part of a sandbox that msb can change.
type Settings struct {
	CPUs, MaxCPUs     int
	Memory, MaxMemory MiB
	RootDisk          MiB
	Workdir           string
	Env, Labels       map[string]string
	Secrets           []Secret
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

// HasOptions reports whether s needs Features.SecretOptions.
func (s Secret) HasOptions() bool { return !s.Headers || s.Query || s.Body || len(s.Passthrough) > 0 }

// Placeholder is what the guest sees in place of the named secret.
func Placeholder(name string) string { return "$MSB_" + name }
