package builder

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// copyKeys has a key for each local name of a build. BuildKit keeps its copy of the files under that key, and
// asks only for the files that have changed since.
//
// BuildKit saves the checksums of a copy only after the whole transfer. If it dies in between, it has new
// files with old checksums, and from then on answers from its cache for the old files. So a build takes its
// keys out of a directory, and puts them back only when it has succeeded. A key that is lost costs one full transfer.
type copyKeys map[string]string

// takeCopyKeys makes a new key for a name that has no free key in dir.
func takeCopyKeys(dir string, request Request) copyKeys {
	free, _ := os.ReadDir(dir)
	keys := copyKeys{}
	for _, job := range request.Jobs {
		for selection := range job.Trees {
			if name := localName(job, selection); keys[name] == "" {
				keys[name] = takeCopyKey(dir, free, name+".")
			}
		}
	}
	return keys
}

func takeCopyKey(dir string, free []os.DirEntry, prefix string) string {
	for _, file := range free {
		// Of the builds that run at once, only one can remove the file.
		if strings.HasPrefix(file.Name(), prefix) && os.Remove(filepath.Join(dir, file.Name())) == nil {
			return file.Name()
		}
	}
	return prefix + rand.Text()
}

// putBack ignores errors, because the keys only save time.
func (keys copyKeys) putBack(dir string) {
	_ = hostfile.MakeDir(dir)
	for _, key := range keys {
		_ = os.WriteFile(filepath.Join(dir, key), nil, 0o600)
	}
}
