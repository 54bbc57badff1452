package msb

import "context"

// NewestKnown is the last release whose changes were held against releases.
const NewestKnown = "0.8.3"

// Features are what differs between the versions of msb that we drive.
type Features struct {
	Version string
	// MaxConnections is the highest limit on connections that msb accepts, or zero for any.
	MaxConnections int64
	// SecretOptions are substitution and passthrough hosts.
	SecretOptions bool
	// Resume ends a pause.
	Resume bool

	// strictByDefault makes --net-strict take true or false, which older versions refuse.
	strictByDefault bool
	// connectionsFlag limits the guest's TCP connections.
	connectionsFlag string
	// managedConfig is a file of the administrator's that overrides flags.
	managedConfig bool
	// keepsSubstitution means that modify leaves a secret's substitution alone unless it is given one.
	keepsSubstitution bool
	// multiTenantConnections is the most that the deployment profile multi-tenant allows, or zero for any.
	multiTenantConnections int64
	// keepsIncomplete means that a create that was cut short leaves a record, which only a removal clears.
	keepsIncomplete bool
	// diagnosesStorage is `doctor --sandbox`, and `self repair` to go with it.
	diagnosesStorage bool
	// notesImageOrigin means that a cached image boots unchecked only if msb knows it as public or as loaded.
	notesImageOrigin bool
}

// releases lists each version that changed something that we rely on, oldest first.
var releases = []struct {
	version string
	change  func(*Features)
}{
	{MinVersion, func(f *Features) {
		f.MaxConnections, f.multiTenantConnections, f.connectionsFlag = 4096, 256, "--max-connections"
	}},
	{"0.7.0", func(f *Features) {
		f.MaxConnections, f.multiTenantConnections, f.SecretOptions, f.Resume = 0, 0, true, true
	}},
	{"0.7.2", func(f *Features) { f.connectionsFlag = "--max-tcp-connections" }},
	{"0.7.3", func(f *Features) { f.strictByDefault, f.managedConfig = true, true }},
	{"0.7.9", func(f *Features) { f.keepsSubstitution = true }},
	{"0.7.12", func(f *Features) { f.keepsIncomplete = true }},
	{"0.7.14", func(f *Features) { f.diagnosesStorage = true }},
	{"0.8.2", func(f *Features) { f.notesImageOrigin = true }},
}

// FeaturesOf looks a version up. One that is newer than the table is taken to be like its last entry.
func FeaturesOf(version string) Features {
	features := Features{Version: version}
	for _, release := range releases {
		if AtLeast(version, release.version) {
			release.change(&features)
		}
	}
	return features
}

// Known reports whether the table was made with this version in view.
func (f Features) Known() bool { return AtLeast(NewestKnown, f.Version) }

// FirstWith is the oldest version that has a feature, for a message.
func FirstWith(has func(Features) bool) string {
	for _, release := range releases {
		if has(FeaturesOf(release.version)) {
			return release.version
		}
	}
	return ""
}

// Features are those of the client's msb.
func (c *Client) Features(ctx context.Context) (Features, error) {
	_, version, err := c.Check(ctx)
	return FeaturesOf(version), err
}
