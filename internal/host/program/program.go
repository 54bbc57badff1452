// Package program finds the build of this program that another machine needs, and tidies such builds on that machine.
package program

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Variable is the default for Finder.Given.
const Variable = "MSBTF_HOST_PROGRAM"

// OwnPlatform is as in linux/amd64.
const OwnPlatform = runtime.GOOS + "/" + runtime.GOARCH

// File is one build.
type File struct {
	Path string
	// Digest is its SHA-256, in hexadecimal.
	Digest string
	Size   int64
}

// Finder has all that it takes to find a build of this version.
type Finder struct {
	// Given is a build that the user has for another platform.
	Given      string
	Executable func() (string, error)
	Release    Release
	// CacheDir is empty for the user's own.
	CacheDir string
}

// Find prefers this very program, then the user's, and then the release's.
func (f Finder) Find(ctx context.Context, platform string) (File, error) {
	var path string
	var err error
	switch {
	case platform == OwnPlatform:
		path, err = f.Executable()
	case f.Given != "":
		path, err = f.Given, checkGiven(f.Given, platform)
	default:
		path, err = f.download(ctx, platform)
	}
	if err != nil {
		return File{}, err
	}
	return f.describe(path)
}

func (f Finder) download(ctx context.Context, platform string) (path string, err error) {
	dir, err := hostfile.CacheDir(f.CacheDir)
	if err == nil {
		path, err = f.Release.fetch(ctx, filepath.Join(dir, "releases"), platform)
	}
	if err != nil {
		return "", fmt.Errorf("it is a %s machine, and %w. %s", platform, err, buildAdvice(platform))
	}
	return path, nil
}

func buildAdvice(platform string) string {
	system, architecture, _ := strings.Cut(platform, "/")
	return fmt.Sprintf("Build this version with `GOOS=%s GOARCH=%s CGO_ENABLED=0 go build`, and give that file as the provider's host_program, or in %s", system, architecture, Variable)
}

func checkGiven(path, platform string) error {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return fmt.Errorf("host_program cannot be used (%w). %s", err, buildAdvice(platform))
	}
	var system, architecture string
	for _, setting := range info.Settings {
		switch setting.Key {
		case "GOOS":
			system = setting.Value
		case "GOARCH":
			architecture = setting.Value
		}
	}
	if builtFor := system + "/" + architecture; builtFor != platform {
		return fmt.Errorf("it is a %s machine, and %s is built for %s. %s", platform, path, builtFor, buildAdvice(platform))
	}
	return nil
}

// describe keeps a note of each digest, since an agent's shell connects for every command. A
// note that is wrong does no harm, because the far side checks what it gets.
func (f Finder) describe(path string) (File, error) {
	program, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer program.Close()
	info, err := program.Stat()
	if err != nil {
		return File{}, err
	}
	file := File{Path: path, Size: info.Size()}
	dir, noCache := hostfile.CacheDir(f.CacheDir)
	note := filepath.Join(dir, "digests", lexical.Key(fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)))
	if noted, _ := os.ReadFile(note); noCache == nil && IsDigest(string(noted)) {
		file.Digest = string(noted)
		return file, nil
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, program); err != nil {
		return File{}, err
	}
	if file.Digest = fmt.Sprintf("%x", sum.Sum(nil)); noCache == nil {
		hostfile.Expire(filepath.Dir(note), unusedFor)
		_ = hostfile.OS{}.Write(note, []byte(file.Digest), 0o600) // It only saves time.
	}
	return file, nil
}

// IsDigest reports whether text is fit for File.Digest.
func IsDigest(text string) bool {
	return len(text) == 2*sha256.Size && strings.Trim(text, "0123456789abcdef") == ""
}
