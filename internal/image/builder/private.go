package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// DefaultIdle is how long the private buildkitd outlives its last build.
const DefaultIdle = 10 * time.Minute

const startTimeout = 2 * time.Minute

// daemonDir is the private buildkitd's directory. Its three locks let processes share one daemon:
// each build shares `users`, one client at a time holds `start`, and the supervisor holds `running`.
type daemonDir string

func (d daemonDir) file(name string) string { return filepath.Join(string(d), name) }

// socketDir is d itself, unless a socket's path there would pass the kernel's limit of about 100 bytes.
func (d daemonDir) socketDir() (string, error) {
	if len(d) < 80 {
		return string(d), hostfile.MakeDir(string(d))
	}
	dir := fmt.Sprintf("/tmp/msb-buildkit-%d-%s", os.Geteuid(), lexical.Key(string(d)))
	if err := hostfile.MakeDir(dir); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm() != 0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is not private to this user: remove it", dir)
	}
	return dir, nil
}

func socketAddress(socketDir string) string { return "unix://" + socketDir + "/buildkitd.sock" }

func (f Finder) connectPrivate(ctx context.Context) (*Builder, error) {
	dir := daemonDir(f.Dir)
	unlock, err := hostfile.LockShared(ctx, dir.file("users.lock"))
	if err != nil {
		return nil, err
	}
	builder, err := f.dialOrStart(ctx, dir)
	if err != nil {
		unlock()
		return nil, err
	}
	builder.release = func() {
		now := time.Now()
		_ = os.Chtimes(dir.file("users.lock"), now, now)
		unlock()
	}
	return builder, nil
}

func (f Finder) dialOrStart(ctx context.Context, dir daemonDir) (*Builder, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	unlock, err := hostfile.Lock(ctx, dir.file("start.lock"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	sockets, err := dir.socketDir()
	if err != nil {
		return nil, err
	}
	// buildkitd reads it as it starts, for its own pulls of a base.
	bundle, err := f.Network.CABundle()
	if err != nil {
		return nil, err
	}

	var exited <-chan struct{}
	for {
		if builder, err := f.dial(ctx, socketAddress(sockets)); err == nil {
			return builder, nil
		}
		// While another supervisor holds the lock, its daemon is starting or stopping.
		if exited == nil && !dir.supervised() {
			if exited, err = f.startSupervisor(ctx, dir, bundle); err != nil {
				return nil, err
			}
		}
		select {
		case <-exited:
			return nil, startFailure(dir, "it exited")
		case <-ctx.Done():
			return nil, startFailure(dir, context.Cause(ctx).Error())
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (d daemonDir) supervised() bool {
	unlock, _ := hostfile.TryLock(d.file("running.lock"))
	if unlock != nil {
		unlock()
	}
	return unlock == nil
}

func (f Finder) startSupervisor(ctx context.Context, dir daemonDir, caBundle []byte) (<-chan struct{}, error) {
	if _, err := daemonPrograms(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := hostfile.Write(dir.file("certs/extra.pem"), caBundle, 0o600); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(dir.file("buildkitd.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, SuperviseCommand, string(dir), f.Idle.String())
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.Env = log, log, "/", daemonEnv(dir)
	// In a session of its own it outlives Terraform, and gets no Ctrl-C meant for one build.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	hclog.FromContext(ctx).Info("started a private buildkitd", "dir", dir, "supervisor", cmd.Process.Pid)
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return exited, nil
}

// daemonEnv leaves out the rest of our environment: the daemon lives on, and tokens must not live on in it.
func daemonEnv(dir daemonDir) []string {
	env := []string{"SSL_CERT_DIR=" + strings.Trim(dir.file("certs")+":"+os.Getenv("SSL_CERT_DIR"), ":"), "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	for _, name := range []string{"HOME", "USER", "TMPDIR", "XDG_CONFIG_HOME", "SSL_CERT_FILE",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// daemonPrograms is the start of the daemon's command line.
func daemonPrograms() ([]string, error) {
	const elsewhere = "Or start Docker, or export BUILDKIT_HOST=ADDRESS for a BuildKit elsewhere"
	if runtime.GOOS != "linux" {
		return nil, errors.New("no BuildKit was found, and buildkitd runs only on Linux. Start Docker Desktop or Colima, or export BUILDKIT_HOST=ADDRESS for a BuildKit elsewhere")
	}
	daemon, err := exec.LookPath("buildkitd")
	if err != nil {
		return nil, errors.New("no BuildKit was found, and buildkitd is not on PATH. Unpack a release from " +
			"https://github.com/moby/buildkit/releases into /usr/local. " + elsewhere)
	}
	if os.Geteuid() == 0 {
		return []string{daemon}, nil
	}
	rootless, err := exec.LookPath("rootlesskit")
	if err != nil {
		return nil, errors.New("buildkitd needs rootlesskit to run without root. Install it with `sudo apt-get install rootlesskit uidmap`. " + elsewhere)
	}
	return []string{rootless, daemon}, nil
}

func startFailure(dir daemonDir, cause string) error {
	log, _ := os.ReadFile(dir.file("buildkitd.log"))
	var last tail
	last.write(log)
	return fmt.Errorf("the private buildkitd did not start (%s). %s\n\n  %s\n\nIts log: %s",
		cause, startFix(string(log)), strings.Join(last.lines(), "\n  "), dir.file("buildkitd.log"))
}

func startFix(log string) string {
	switch {
	case strings.Contains(log, "apparmor_restrict_unprivileged_userns") || strings.Contains(log, "fork/exec /proc/self/exe"):
		return "This system denies user namespaces to rootlesskit. On Ubuntu, AppArmor allows them to the distribution's own: " +
			"run `sudo apt-get install rootlesskit apparmor` and remove any other rootlesskit from PATH."
	case strings.Contains(log, "newuidmap") || strings.Contains(log, "subuid"):
		return "Run `sudo apt-get install uidmap`, and give this user a range of ids: " +
			"`sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER`."
	case strings.Contains(log, "runc"):
		return "Install runc with `sudo apt-get install runc`."
	}
	return "Correct what its log says, or set BUILDKIT_HOST to another BuildKit."
}
