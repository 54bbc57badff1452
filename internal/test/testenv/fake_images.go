package testenv

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// FakeImages stands in for msb's image commands in the tests that -short runs, which have no real
// programs. Like msb, it pulls only the layers that it lacks, and lets an archive leave out those
// that it has. The acceptance tests run the same routes on the real one.
type FakeImages struct {
	Client *msb.Client
	// System opens the same store again, at the home of Client.
	System msb.System

	mu      sync.Mutex
	digests map[string]string
	layers  map[v1.Hash]bool
	refused map[string]bool
}

// NewFakeImages makes an empty store.
func NewFakeImages(t testing.TB) *FakeImages {
	t.Helper()
	f := &FakeImages{digests: map[string]string{}, layers: map[v1.Hash]bool{}, refused: map[string]bool{}}
	system := msb.Local()
	system.Runner = msb.RunnerFunc(f.run)
	f.System = system
	program, err := os.Executable() // it must exist, and is never run
	require.NoError(t, err)
	f.Client, err = msb.New(system, program, t.TempDir())
	require.NoError(t, err)
	return f
}

// Images maps each reference in the store to its digest.
func (f *FakeImages) Images() map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.digests)
}

// Tag points a reference at a digest, as a user's own `msb load` would.
func (f *FakeImages) Tag(reference, digest string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.digests[reference] = digest
}

// Refuse fails each later run of a command, such as "pull".
func (f *FakeImages) Refuse(command string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refused[command] = true
}

func (f *FakeImages) run(ctx context.Context, cmd *exec.Cmd) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.answer(ctx, cmd); err != nil {
		_, _ = fmt.Fprintln(cmd.Stderr, "error:", err)
		return 1, nil
	}
	return 0, nil
}

func (f *FakeImages) answer(ctx context.Context, cmd *exec.Cmd) (err error) {
	command, last := cmd.Args[1], cmd.Args[len(cmd.Args)-1]
	switch {
	case f.refused[command]:
		return errors.New("the test refuses " + command)
	case command == "--version":
		_, err = fmt.Fprintln(cmd.Stdout, "msb", MsbVersions[0])
	case command == "context":
		_, err = fmt.Fprintln(cmd.Stdout, `{"kind": "local"}`)
	case command == "ls":
		_, err = fmt.Fprintln(cmd.Stdout, "[]")
	case command == "images":
		listed := []microvm.Image{}
		for reference, digest := range f.digests {
			listed = append(listed, microvm.Image{Reference: reference, Digest: digest})
		}
		return json.NewEncoder(cmd.Stdout).Encode(listed)
	case command == "pull":
		return f.pull(ctx, last)
	case command == "load":
		return f.load(strings.TrimPrefix(last, "--tag="), cmd.Stdin)
	case command == "image" && f.digests[last] == "":
		return errors.New("image not found: " + last)
	case command == "image" && cmd.Args[2] == "inspect":
		return json.NewEncoder(cmd.Stdout).Encode(microvm.Image{Reference: last, Digest: f.digests[last]})
	case command == "image" && cmd.Args[2] == "rm":
		for _, reference := range cmd.Args[slices.Index(cmd.Args, "--")+1:] {
			delete(f.digests, reference)
		}
	default:
		return fmt.Errorf("the fake has no command %q", cmd.Args[1:])
	}
	return err
}

func (f *FakeImages) pull(ctx context.Context, reference string) error {
	parsed, err := name.ParseReference(reference, name.Insecure)
	if err != nil {
		return err
	}
	image, err := remote.Image(parsed, remote.WithContext(ctx))
	if err != nil {
		return err
	}
	if _, err := image.RawConfigFile(); err != nil {
		return err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	for _, listed := range manifest.Layers {
		if f.layers[listed.Digest] {
			continue
		}
		if err := download(image, listed.Digest); err != nil {
			return err
		}
		f.layers[listed.Digest] = true
	}
	digest, err := image.Digest()
	f.digests[reference] = digest.String()
	return err
}

// download fails if the bytes have another digest.
func download(image v1.Image, digest v1.Hash) error {
	layer, err := image.LayerByDigest(digest)
	if err != nil {
		return err
	}
	body, err := layer.Compressed()
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, body)
	return errors.Join(err, body.Close())
}

func (f *FakeImages) load(reference string, from io.Reader) error {
	files := map[string][]byte{}
	for archive := tar.NewReader(from); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			files[path.Base(header.Name)], err = io.ReadAll(archive)
		}
		if err != nil {
			return err
		}
	}
	var index v1.IndexManifest
	if err := json.Unmarshal(files["index.json"], &index); err != nil || len(index.Manifests) != 1 {
		return errors.New("the archive does not list one image")
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(files[index.Manifests[0].Digest.Hex], &manifest); err != nil {
		return err
	}
	for _, blob := range append(manifest.Layers, manifest.Config) {
		if data, listed := files[blob.Digest.Hex]; !listed || (int64(len(data)) != blob.Size && !f.layers[blob.Digest]) {
			return fmt.Errorf("size mismatch for %s", blob.Digest)
		}
	}
	for _, layer := range manifest.Layers {
		f.layers[layer.Digest] = true
	}
	f.digests[reference] = index.Manifests[0].Digest.String()
	return nil
}
