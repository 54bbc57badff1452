package base

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const configLife = 365 * 24 * time.Hour

// ReadDockerfile is the text of the file at path.
func ReadDockerfile(path string) ([]byte, error) {
	text, err := hostfile.ReadAtMost(path, spec.MaxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Dockerfile (%w): give its path, absolute or relative to the context", err)
	}
	return text, nil
}

// Dockerfile resolves the images of file. An image whose tag known has resolved is not looked up
// again, and its configuration is kept on the host, so a plan can do without the network.
func (r Resolver) Dockerfile(ctx context.Context, file dockerfile.File, known map[string]digest.Digest) (*dockerfile.Base, error) {
	return dockerfile.Read(ctx, file, func(ctx context.Context, reference, platform string) (digest.Digest, []byte, error) {
		tag, written, _ := strings.Cut(reference, "@")
		pinned := cmp.Or(digest.Digest(written), known[reference], known[lock.WithoutHost(reference)])
		if pinned == "" {
			var err error
			if pinned, err = r.Registry.Resolve(ctx, tag); err != nil {
				return "", nil, err
			}
		}
		config, err := r.config(ctx, tag+"@"+pinned.String(), platform)
		return pinned, config, err
	})
}

// keptConfig is the configuration of an image, whose ENV and ONBUILD decide what a Dockerfile reads.
type keptConfig struct {
	Config []byte `json:"config"`
}

func (keptConfig) FormatVersion() int { return 1 }

func (k keptConfig) Validate() error {
	if !json.Valid(k.Config) {
		return errors.New("it holds no configuration")
	}
	return nil
}

func (r Resolver) config(ctx context.Context, pinned, platform string) ([]byte, error) {
	path := filepath.Join(r.CacheDir, "configs", lexical.Key(pinned+" "+platform)+".json")
	if kept, found, err := hostfile.Load[keptConfig](path); found && err == nil {
		return kept.Config, nil
	}
	config, err := r.Registry.Config(ctx, pinned, platform)
	if err != nil {
		return nil, err
	}
	hostfile.Expire(filepath.Dir(path), configLife)
	if err := hostfile.Save(hostfile.OS{}, path, keptConfig{config}); err != nil {
		hclog.FromContext(ctx).Warn("cannot keep an image's configuration, so the next plan asks the registry again", "error", err)
	}
	return config, nil
}
