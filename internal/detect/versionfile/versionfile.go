// Package versionfile reads which version of a tool a repository's file asks for. It runs nothing,
// and no error of its own repeats a file's text.
package versionfile

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Stated is what a file says of a tool.
type Stated struct {
	Range string
	// Unlocked is the version to take where there is no lock to choose from Range, if the file names one.
	Unlocked string
}

// ErrSilent marks a file that is well formed, and names no version of the tool.
var ErrSilent = errors.New("names no version")

type format struct {
	names []string
	// tools is nil for a file that can name any.
	tools []string
	read  func(tool, text string) (Stated, error)
}

// formats has the usual winner first.
var formats = []format{
	{[]string{".nvmrc", ".node-version"}, []string{"node"}, firstLine},
	{[]string{".python-version"}, []string{"python"}, firstLine},
	{[]string{".go-version"}, []string{"go"}, firstLine},
	{[]string{"rust-toolchain.toml", "rust-toolchain"}, []string{"rust"}, rustToolchain},
	// A package manager refuses a project that names another version of it, whatever mise says.
	{[]string{"package.json"}, []string{"npm", "pnpm", "yarn", "bun"}, packageJSON},
	{[]string{".bun-version"}, []string{"bun"}, firstLine},
	{[]string{"mise.toml", ".mise.toml"}, nil, mise},
	{[]string{".tool-versions"}, nil, toolVersions},
	{[]string{"go.work", "go.mod"}, []string{"go"}, goMod},
	{[]string{"devcontainer.json", ".devcontainer.json"}, []string{"node", "python", "go", "rust"}, devContainer},
	{[]string{"package.json"}, []string{"node"}, packageJSON},
	{[]string{"uv.lock", "poetry.lock"}, []string{"python"}, wheels},
	{[]string{"pyproject.toml"}, []string{"python", "uv", "poetry"}, pyproject},
	{[]string{"Cargo.toml"}, []string{"rust"}, cargoManifest},
	{[]string{"pnpm-lock.yaml"}, []string{"pnpm"}, pnpmLock},
	{[]string{"yarn.lock"}, []string{"yarn"}, yarnLock},
}

func (f format) isFor(tool string) bool { return f.tools == nil || slices.Contains(f.tools, tool) }

// Names are those of the files that can name a version of tool, the usual winner first.
func Names(tool string) (names []string) {
	for _, f := range formats {
		if f.isFor(tool) {
			names = append(names, f.names...)
		}
	}
	return names
}

// readerOf is nil for a file that names no version of tool.
func readerOf(tool, name string) func(tool, text string) (Stated, error) {
	if isWorkflow(tool, name) {
		return workflow
	}
	for _, f := range formats {
		if f.isFor(tool) && slices.Contains(f.names, path.Base(name)) {
			return f.read
		}
	}
	return nil
}

// CanName reports whether the file at name is of a kind that can name a version of tool.
func CanName(tool, name string) bool { return readerOf(tool, name) != nil }

// Read gives what the file at name says of tool. Its error completes a sentence that starts with the file's name.
func Read(tool, name string, data []byte) (Stated, error) {
	read := readerOf(tool, name)
	if read == nil {
		return Stated{}, fmt.Errorf("%w of %s", ErrSilent, tool)
	}
	text, err := lexical.DecodeText(data)
	if err != nil {
		return Stated{}, err
	}
	stated, err := read(tool, text)
	if stated.Range = strings.TrimSpace(stated.Range); err == nil && stated.Range == "" {
		err = fmt.Errorf("%w of %s", ErrSilent, tool)
	}
	return stated, err
}
