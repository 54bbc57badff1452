// Package image plans and applies an image, by calling the stages below it in order: spec, recipe,
// hash, base, recipe2llb, builder. It then publishes the image to a host. The provider and the command line both go through it, so
// one spec gives one image.
package image

import (
	"os"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/base"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

// Options say how this host builds. Only Host and Store are required.
type Options struct {
	Host *host.Host
	// Store is msb's home on this machine, which no context may copy.
	Store           string
	BuildKitAddress string
	CacheDir        string
	Network         outbound.Network
}

// Manager plans and applies images on one host. It is safe for concurrent use.
type Manager struct {
	Hasher *hash.Hasher
	Finder builder.Finder

	host     *host.Host
	cacheDir string
	registry oci.Client
	bases    base.Resolver
	// refreshed holds a hostfile.Moment for each reference that Refresh was called for.
	refreshed sync.Map

	leaks leaks
}

// New runs nothing and writes nothing.
func New(options Options) (*Manager, error) {
	cacheDir, err := hostfile.CacheDir(options.CacheDir)
	if err != nil {
		return nil, err
	}
	// A context may hold these, and they change with every run.
	skip := []string{options.Store}
	if dataDir := os.Getenv("TF_DATA_DIR"); dataDir != "" {
		skip = append(skip, dataDir)
	}
	if notes := declared.Dir(); notes != "" {
		skip = append(skip, notes)
	}
	hasher := hash.NewHasher(cacheDir, skip...)
	registries := oci.Client{Network: options.Network}
	return &Manager{
		Hasher:   hasher,
		Finder:   builder.NewFinder(options.BuildKitAddress, cacheDir, options.Network),
		host:     options.Host,
		cacheDir: cacheDir,
		registry: registries,
		bases:    base.Resolver{Registry: registries, Hasher: hasher, Images: options.Host.Images, CacheDir: cacheDir},
	}, nil
}

// CacheDir holds what only saves time.
func (m *Manager) CacheDir() string { return m.cacheDir }
