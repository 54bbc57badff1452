package image

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const logLife = 30 * 24 * time.Hour

// LogPath is where the build of a reference writes its progress.
func (m *Manager) LogPath(reference string) string {
	name := strings.NewReplacer("/", "_", ":", "-").Replace(reference)
	return filepath.Join(m.cacheDir, "logs", name[max(len(name)-200, 0):]+".log")
}

// buildLog drops what is written before open, so that an apply that builds nothing keeps the last build's log.
type buildLog struct {
	path string
	file *os.File
}

func (l *buildLog) open() (err error) {
	if l.file != nil {
		return nil
	}
	dir := filepath.Dir(l.path)
	hostfile.Expire(dir, logLife)
	if err = hostfile.MakeDir(dir); err == nil {
		l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write the build's log (%w): set the provider's cache_dir to a writable directory", err)
	}
	return nil
}

func (l *buildLog) Write(p []byte) (int, error) {
	if l.file == nil {
		return len(p), nil
	}
	return l.file.Write(p)
}

func (l *buildLog) close() {
	if l.file != nil {
		_ = l.file.Close()
	}
}
