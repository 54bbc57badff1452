// Package declared passes the files of a configuration's secrets from its validation to its plan.
//
// With -target, Terraform plans only some resources, but it first validates them all, in another
// process of the provider. That process leaves a note of each secret's file for the process that plans.
package declared

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// noteLifetime is longer than a plan, and ends a note before its Terraform's process ID is used again.
const noteLifetime = time.Hour

// Dir holds the notes. It ignores cache_dir, because a validation has no provider settings, and is empty on a host with no cache.
func Dir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, hostfile.CacheName, "declared")
}

// notePrefix starts the names of the notes of this run of Terraform.
func notePrefix() string {
	dir, _ := os.Getwd()
	return lexical.Key(fmt.Sprintln(os.Getppid(), dir))
}

// Note says that a file holds the secret with the given title.
func Note(file, title string) {
	// A path that leads nowhere may be the value itself, given by mistake.
	if _, exists := hostfile.Identify(file); !exists || Dir() == "" || hostfile.MakeDir(Dir()) != nil {
		return
	}
	hostfile.Expire(Dir(), noteLifetime)
	// A validation must work on a read-only disk, and a plan without -target needs no note.
	_ = os.WriteFile(filepath.Join(Dir(), notePrefix()+lexical.Key(file)), []byte(title+"\x00"+file+"\x00"), 0o600)
}

// Secrets gives the titles that this run of Terraform has noted, by their files.
func Secrets() map[string]string {
	secrets, prefix := map[string]string{}, notePrefix()
	entries, _ := os.ReadDir(Dir())
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !strings.HasPrefix(entry.Name(), prefix) || time.Since(info.ModTime()) > noteLifetime {
			continue
		}
		note, _ := os.ReadFile(filepath.Join(Dir(), entry.Name()))
		if fields := strings.Split(string(note), "\x00"); len(fields) == 3 {
			secrets[fields[1]] = fields[0]
		}
	}
	return secrets
}
