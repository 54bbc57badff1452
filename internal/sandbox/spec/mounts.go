package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// SharesHostPaths reports whether any mount is a path of the host's.
func (s Spec) SharesHostPaths() bool {
	return slices.ContainsFunc(s.Mounts, func(m microvm.Mount) bool { return m.Host != "" })
}

// GuestPath is where the guest sees a host path, or empty if it does not. The closest mount wins.
func (s Spec) GuestPath(host string) string {
	var closest microvm.Mount
	for _, mount := range s.Mounts {
		if mount.Host != "" && lexical.Within(host, mount.Host) && len(mount.Host) > len(closest.Host) {
			closest = mount
		}
	}
	if closest.Host == "" {
		return ""
	}
	return path.Join(closest.Guest, strings.TrimPrefix(host, closest.Host))
}

// Attaches reports whether s has a volume at the same place.
func (s Spec) Attaches(volume microvm.Mount) bool {
	return slices.ContainsFunc(s.Mounts, func(mount microvm.Mount) bool { return mount.Volume == volume.Volume && mount.Guest == volume.Guest })
}

// IsDockerDisk reports whether a mount of s is the volume for Docker.
func (s Spec) IsDockerDisk(mount microvm.Mount) bool {
	return s.DockerDisk > 0 && mount.Guest == dockerDir
}

// DropsDockerDisk reports whether a VM's mount is a volume that we made for Docker, and that s no longer has.
func (s Spec) DropsDockerDisk(have microvm.Mount) bool {
	return have.Guest == dockerDir && strings.HasPrefix(have.Volume, s.dockerDiskPrefix()) && !slices.Contains(s.Mounts, have)
}

func (s Spec) dockerDiskPrefix() string { return fmt.Sprintf("%.100s-docker-", s.Name) }

// HasAttachments reports whether s uses a secret or a volume.
func (s Spec) HasAttachments() bool {
	return len(s.Secrets) > 0 || slices.ContainsFunc(s.Mounts, func(m microvm.Mount) bool { return m.Volume != "" })
}
