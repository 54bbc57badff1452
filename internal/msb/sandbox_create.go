package msb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

const (
	bootTimeout = 10 * time.Minute
	// defaultRootDisk is msb's own default.
	defaultRootDisk microvm.MiB = 4096
	// rawExt4 keeps msb from guessing at a file that a guest wrote.
	rawExt4 = "format=raw,fstype=ext4"
	// httpsPort is the one that msb intercepts by default.
	httpsPort = 443
)

// SecretValues holds secrets by name, on their way into msb's environment.
type SecretValues map[string]string

// NewSandbox is everything that Sandboxes.Create needs.
type NewSandbox struct {
	Name string
	microvm.Machine
	microvm.Settings
	// Passthrough names variables that msb takes from our own environment, which keeps them off argv.
	Passthrough []string
	// Volumes describes each volume that a mount names.
	Volumes map[string]microvm.Volume
	// RootDiskFile is an ext4 file to use in place of a new root disk. It survives the sandbox.
	RootDiskFile string
	// Disks maps guest paths to ext4 files to mount there.
	Disks map[string]string
}

// Create makes a sandbox from an image in the store, and boots it. When it fails, a
// sandbox of that name may be left.
func (s Sandboxes) Create(ctx context.Context, sandbox NewSandbox, values SecretValues) error {
	features, err := s.msb.Features(ctx)
	if err != nil {
		return err
	}
	if err := s.msb.CheckSandbox(ctx, sandbox.Machine, sandbox.Settings); err != nil {
		return err
	}
	if err := s.stateDefaults(ctx, &sandbox); err != nil {
		return err
	}
	args := slices.Concat([]string{"create", sandbox.Image, "--name=" + sandbox.Name, pullNever, "--quiet"},
		settingsFlags(sandbox.Settings, features), networkFlags(sandbox.Network, features))
	level := "info"
	if sandbox.DebugLog {
		level = debugLevel
	}
	args = append(args, "--log-level="+level)
	if sandbox.RootDiskFile != "" {
		args = append(args, "--root-disk="+sandbox.RootDiskFile+":"+rawExt4)
	}
	for guest, file := range sandbox.Disks {
		args = append(args, fmt.Sprintf("--mount-disk=%s:%s:rw,%s", file, guest, rawExt4))
	}
	for _, name := range sandbox.Passthrough {
		args = append(args, "--env="+name)
	}
	for _, mount := range sandbox.Mounts {
		flag, err := mountFlag(mount, sandbox.Volumes[mount.Volume])
		if err != nil {
			return err
		}
		args = append(args, flag)
	}
	for _, port := range sandbox.Ports {
		args = append(args, fmt.Sprintf("--port=%s:%d/%s", port.HostAddress(), port.Guest, port.Protocol))
	}
	return s.runCreate(ctx, features, sandbox.Image, call{args: args, timeout: bootTimeout}, values)
}

// stateDefaults fills in what msb would otherwise take from its config file.
func (s Sandboxes) stateDefaults(ctx context.Context, sandbox *NewSandbox) error {
	config, err := s.msb.config()
	if err != nil {
		return err
	}
	// A bare size also names the kind: a layered disk that outlasts a stop.
	sandbox.RootDisk = cmp.Or(sandbox.RootDisk, config.Defaults.rootDiskSize(), defaultRootDisk)
	if sandbox.RootDiskFile != "" {
		sandbox.RootDisk = 0
	}
	if sandbox.Workdir != "" || config.Defaults.Workdir == nil {
		return nil
	}
	image, err := s.msb.Images.Require(ctx, sandbox.Image)
	if err == nil {
		sandbox.Workdir = cmp.Or(image.Config.Workdir, "/")
	}
	return err
}

// runWithSecrets is the only way by which a secret's value reaches msb.
func (s Sandboxes) runWithSecrets(ctx context.Context, request call, values SecretValues) error {
	for name, value := range values {
		request.env = append(request.env, name+"="+value)
	}
	_, err := s.msb.run(ctx, request)
	if failure, ok := errors.AsType[*Error](err); ok {
		failure.Stderr = strings.TrimSpace(failure.Stderr + "\n" + refusal(failure.Stdout))
		failure.Stdout = nil
		// The longest goes first, because one value may hold another.
		var pairs []string
		for _, name := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return len(values[b]) - len(values[a]) }) {
			pairs = append(pairs, cmp.Or(plainText(values[name]), values[name]), microvm.Placeholder(name))
		}
		failure.Stderr = strings.NewReplacer(pairs...).Replace(failure.Stderr)
	}
	return err
}

// settingsFlags sets what is not zero in s. Each value is joined to its flag, so that none is read as one.
func settingsFlags(s microvm.Settings, features Features) []string {
	var flags []string
	add := func(set bool, flag, value string) {
		if set {
			flags = append(flags, flag+"="+value)
		}
	}
	add(s.CPUs > 0, "--cpus", strconv.Itoa(s.CPUs))
	add(s.MaxCPUs > 0, "--max-cpus", strconv.Itoa(s.MaxCPUs))
	add(s.Memory > 0, "--memory", s.Memory.String())
	add(s.MaxMemory > 0, "--max-memory", s.MaxMemory.String())
	add(s.RootDisk > 0, "--root-disk", s.RootDisk.String())
	add(s.Workdir != "", "--workdir", s.Workdir)
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		add(true, "--env", key+"="+s.Env[key])
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		add(true, "--label", key+"="+s.Labels[key])
	}
	for _, secret := range s.Secrets {
		add(true, "--secret", secretText(secret, features))
	}
	return flags
}

// secretText states the whole substitution, on a rotation too. The passthrough hosts replace those that
// the secret had, but no spelling empties that list: it takes removing the secret.
func secretText(s microvm.Secret, features Features) string {
	var options []string
	switch {
	case !s.Headers:
		options = append(options, "no-headers")
	case features.keepsSubstitution && !s.Query && !s.Body:
		options = append(options, "headers=*")
	}
	if s.Query {
		options = append(options, "query")
	}
	if s.Body {
		options = append(options, "body")
	}
	for _, host := range s.Passthrough {
		options = append(options, "passthrough="+host)
	}
	return strings.TrimSuffix(s.Name+":"+strings.Join(options, ","), ":") + "@" + strings.Join(s.Hosts, ",")
}

func networkFlags(n microvm.Network, features Features) []string {
	// --net-default would close the published ports as well.
	flags := []string{"--net-default-egress=deny", "--net-default-ingress=allow"}
	add := func(set bool, flag string) {
		if set {
			flags = append(flags, flag)
		}
	}
	for _, rule := range n.Rules {
		add(true, "--net-rule="+rule)
	}
	for _, server := range n.DNSServers {
		add(true, "--dns-nameserver="+server)
	}
	for _, path := range n.UpstreamCAs {
		add(true, "--tls-upstream-ca-cert="+path)
	}
	add(n.PrivateAnswers, "--no-dns-rebind-protection")
	add(n.InterceptTLS, "--tls-intercept")
	// A port that is named replaces msb's default.
	for _, port := range append([]int{httpsPort}, n.OtherTLSPorts...) {
		add(len(n.OtherTLSPorts) > 0, "--tls-intercept-port="+strconv.Itoa(port))
	}
	add(n.TrustHostCAs, "--trust-host-cas")
	if features.strictByDefault {
		add(true, "--net-strict="+strconv.FormatBool(n.Strict))
	} else {
		add(n.Strict, "--net-strict")
	}
	limit := func(flag string, value int64) { add(value > 0, fmt.Sprintf("%s=%d", flag, value)) }
	limit("--net-egress-bandwidth", n.Limits.UploadBytes)
	limit("--net-ingress-bandwidth", n.Limits.DownloadBytes)
	limit("--net-egress-ops", n.Limits.UploadPackets)
	limit("--net-ingress-ops", n.Limits.DownloadPackets)
	limit(features.connectionsFlag, n.Limits.Connections)
	return flags
}

func mountFlag(m microvm.Mount, volume microvm.Volume) (string, error) {
	options := "rw"
	if m.ReadOnly {
		options = "ro"
	}
	if m.Volume != "" {
		if volume.Kind == microvm.VolumeDisk {
			options += ",kind=disk,size=" + volume.Size().String()
		}
		return fmt.Sprintf("--mount-named=%s:%s:%s", m.Volume, m.Guest, options), nil
	}
	info, err := os.Stat(m.Host)
	if err != nil {
		return "", err
	}
	flag := "--mount-file"
	if info.IsDir() {
		flag = "--mount-dir"
	}
	// With msb's defaults, the host sees the guest's files as mode 0600 and its symlinks as plain files.
	options += ",stat-virt=relaxed,host-perms=mirror"
	if m.Quota > 0 {
		options += ",quota=" + m.Quota.String()
	}
	return fmt.Sprintf("%s=%s:%s:%s", flag, m.Host, m.Guest, options), nil
}
