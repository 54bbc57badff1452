package image

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// With -target, Terraform plans only some resources, but it first validates them all, in another
// process of the provider. That process leaves a note of each secret's file for the one that plans.

// noteLifetime is longer than a plan, and ends a note before its Terraform's process ID is used again.
const noteLifetime = time.Hour

// notesDir ignores cache_dir, because a validation has no provider settings. It is empty on a host with no cache.
func notesDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, cacheName, "declared")
}

// notePrefix starts the names of the notes of this run of Terraform.
func notePrefix() string {
	dir, _ := os.Getwd()
	return lexical.Key(fmt.Sprintln(os.Getppid(), dir))
}

// DeclareSecret tells the plan that follows a validation of a secret's file.
func DeclareSecret(file, name string) { declare(file, strings.TrimSpace("secret "+name)) }

// DeclareSecrets is DeclareSecret for the build secrets.
func (s *Source) DeclareSecrets() {
	dir, _ := s.contextPath() // The plan reports a context that cannot be found.
	for name, file := range s.secretFilesIn(dir) {
		declare(file, "build secret "+name)
	}
}

func declare(file, title string) {
	// A path that leads nowhere may be the value itself, given by mistake.
	if _, exists := hostfile.Identify(file); !exists || notesDir() == "" || hostfile.MakeDir(notesDir()) != nil {
		return
	}
	hostfile.Expire(notesDir(), noteLifetime)
	// A validation must work on a read-only disk, and a plan without -target needs no note.
	_ = os.WriteFile(filepath.Join(notesDir(), notePrefix()+lexical.Key(file)), []byte(title+"\x00"+file+"\x00"), 0o600)
}

// DeclaredFiles lists the files of the secrets and the build secrets that this run has declared.
func DeclaredFiles() []string { return slices.Collect(maps.Keys(declaredSecrets())) }

// declaredSecrets reads the notes of this run, by their files.
func declaredSecrets() map[string]secretFile {
	secrets, prefix := map[string]secretFile{}, notePrefix()
	entries, _ := os.ReadDir(notesDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !strings.HasPrefix(entry.Name(), prefix) || time.Since(info.ModTime()) > noteLifetime {
			continue
		}
		note, _ := os.ReadFile(filepath.Join(notesDir(), entry.Name()))
		if fields := strings.Split(string(note), "\x00"); len(fields) == 3 {
			secrets[fields[1]] = secretFile{title: fields[0]}
		}
	}
	return secrets
}
