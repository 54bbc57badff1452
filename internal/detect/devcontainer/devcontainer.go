// Package devcontainer reads a devcontainer.json.
package devcontainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// File has the keys that a sandbox can use.
type File struct {
	Image string
	Build struct {
		Dockerfile, Context, Target string
		Args                        map[string]string
	}
	// DockerFile and Context are the older places of Build's.
	DockerFile, Context string

	Features map[string]json.RawMessage
	// A variable that is null is not set.
	ContainerEnv, RemoteEnv map[string]*string
	ForwardPorts            []json.RawMessage
	AppPort                 json.RawMessage
	HostRequirements        struct {
		CPUs            int
		Memory, Storage string
	}

	// Keys are all that the file has, sorted.
	Keys []string `json:"-"`
}

var errorLine = lexical.Pattern(`line \d+`)

// Parse takes comments and trailing commas. Its error completes a sentence that starts with the file's name.
func Parse(text string) (file File, err error) {
	plain, err := hujson.Standardize([]byte(text))
	if err != nil {
		return File{}, fmt.Errorf("is not valid as JSON, at %s: correct it", cmp.Or(errorLine().FindString(err.Error()), "its end"))
	}
	var keys map[string]json.RawMessage
	if json.Unmarshal(plain, &keys) != nil {
		return File{}, errors.New("is not a JSON object: correct it")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(plain, &file)); ok {
		return File{}, fmt.Errorf("has a %s at %.60q, which takes another kind of value: correct it", strings.Fields(wrong.Value)[0], wrong.Field)
	}
	file.Keys = slices.Sorted(maps.Keys(keys))
	file.Build.Dockerfile, file.Build.Context = cmp.Or(file.Build.Dockerfile, file.DockerFile), cmp.Or(file.Build.Context, file.Context)
	return file, nil
}

var (
	officialFeature = lexical.Pattern(`^(?:ghcr\.io/devcontainers/features/)?([a-z-]+)(?:[:@].*)?$`)
	// The official images have the tool's version in their tag, after their own, as in go:1-1.24-bookworm.
	officialImage = lexical.Pattern(`^mcr\.microsoft\.com/(?:vscode/)?devcontainers/(?:[a-z]+-)?(node|python|go|rust):(?:(?:dev|[\d.]+)-)?(\d[\d.]*)(?:-[a-z]+)?$`)
)

// Official is the name of one of the dev containers project's own Features, or empty for any other.
func Official(feature string) string {
	if match := officialFeature().FindStringSubmatch(feature); match != nil {
		return match[1]
	}
	return ""
}

// ImageTool is the language that an official image is for, with its version. Both are empty for any other image.
func (f File) ImageTool() (tool, version string) {
	if match := officialImage().FindStringSubmatch(f.Image); match != nil {
		return match[1], match[2]
	}
	return "", ""
}

// Version is what the file asks of a language, or empty.
func (f File) Version(tool string) string {
	for _, feature := range slices.Sorted(maps.Keys(f.Features)) {
		var options struct{ Version json.RawMessage }
		if json.Unmarshal(f.Features[feature], &options) != nil {
			options.Version = f.Features[feature]
		}
		if version := strings.Trim(string(options.Version), `"`); Official(feature) == tool && !slices.Contains([]string{"", "true", "none", "os-provided", "system"}, version) {
			return version
		}
	}
	// Every Python is 3, and every Go and Rust is 1.
	if own, version := f.ImageTool(); own == tool && len(version) > 1 {
		return version
	}
	return ""
}

// Port is one of the container's, with the port of the host that leads to it.
type Port struct{ Host, Guest int }

// Ports gives those of the container itself, and the entries that name anything else, as "db:5432" does.
func (f File) Ports() (ports []Port, others []string) {
	var published []json.RawMessage
	if json.Unmarshal(f.AppPort, &published) != nil && f.AppPort != nil {
		published = append(published, f.AppPort)
	}
	for _, entry := range slices.Concat(f.ForwardPorts, published) {
		text := strings.Trim(string(entry), `"`)
		first, second, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(text, "localhost:"), "127.0.0.1:"), ":")
		host, hostErr := strconv.ParseUint(first, 10, 16)
		guest, guestErr := strconv.ParseUint(cmp.Or(second, first), 10, 16)
		if hostErr != nil || guestErr != nil || guest == 0 {
			others = append(others, text)
		} else if !slices.ContainsFunc(ports, func(p Port) bool { return p.Host == int(host) }) {
			ports = append(ports, Port{int(host), int(guest)})
		}
	}
	return ports, others
}
