package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/mask"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// shortestSought leaves out a value such as a user's name, which an image holds by chance.
const shortestSought = 16

// refuseWrittenSecrets fails if a layer of the built image holds a build secret's value, as after
// `npm config set` or a `git clone` with a token. A later step cannot take a file out of a layer.
func (a *applier) refuseWrittenSecrets(ctx context.Context, jobs []*recipe2llb.Job, values map[string]string) error {
	search := newSecretSearch(values)
	if len(search.names) == 0 {
		return nil
	}
	if _, err := a.recover(ctx); err != nil {
		return err
	}
	verdicts := filepath.Join(a.cacheDir, "searched")
	hostfile.Expire(verdicts, logLife)
	for _, job := range jobs {
		own, err := a.image.Platform(ctx, job.Recipe.Platform)
		if err != nil {
			return err
		}
		contents, err := own.Contents(ctx)
		if err != nil {
			return err
		}
		for _, layer := range contents.Layers {
			found, err := search.inLayerOnce(ctx, verdicts, own, layer)
			if err != nil {
				return fmt.Errorf("searching the image for its build secrets: %w", err)
			}
			if found != "" {
				return fmt.Errorf("%s, so the image was not kept. Have the step that writes this file remove it before the step ends, or let it read the secret "+
					"without saving it. BuildKit's cache still has the file: if others can read that cache, replace the value. "+
					"Give what belongs in the image with copy or content, and not as a build secret", found)
			}
		}
	}
	return nil
}

// secretSearch looks for whole values in files.
type secretSearch struct {
	names  []string
	values [][]byte
	masks  *mask.Secrets
	// buffer holds one read, after the last bytes of the previous read, in which a value may have started.
	buffer  []byte
	overlap int
}

func newSecretSearch(values map[string]string) *secretSearch {
	const readSize = 1 << 20
	s := &secretSearch{}
	var sought []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if value := strings.TrimSpace(values[name]); len(value) >= shortestSought {
			s.names, s.values, s.overlap = append(s.names, name), append(s.values, []byte(value)), max(s.overlap, len(value))
			sought = append(sought, value)
		}
	}
	s.buffer, s.masks = make([]byte, s.overlap+readSize), mask.New(sought)
	return s
}

// inLayerOnce keeps each verdict in dir, so that a small rebuild reads only its new layers. A layer
// that BuildKit has cached thus stays refused after its secret has got a new value.
func (s *secretSearch) inLayerOnce(ctx context.Context, dir string, image oci.Image, layer ocispec.Descriptor) (found string, err error) {
	file := filepath.Join(dir, lexical.Key(fmt.Sprintf("%s %q", layer.Digest, s.names)))
	// The line break shows that the verdict was written whole.
	if kept, _ := os.ReadFile(file); bytes.HasSuffix(kept, []byte("\n")) {
		return strings.TrimSpace(string(kept)), nil
	}
	err = image.WalkLayer(ctx, layer, func(_ int, header *tar.Header, content io.Reader) error {
		name, err := s.find(content)
		if name != "" && found == "" {
			// A file's name may have been made from a value.
			found = fmt.Sprintf("%q in the image holds the value of the build secret %s", s.masks.Hide(path.Join("/", header.Name)), name)
		}
		return err
	})
	if err == nil && hostfile.MakeDir(dir) == nil {
		_ = os.WriteFile(file, []byte(found+"\n"), 0o600) // Without the file, the next build searches again.
	}
	return found, err
}

// find gives the name of a secret whose value is in content, or "".
func (s *secretSearch) find(content io.Reader) (name string, err error) {
	for kept := 0; ; {
		read, err := io.ReadFull(content, s.buffer[kept:])
		data := s.buffer[:kept+read]
		if at := slices.IndexFunc(s.values, func(value []byte) bool { return bytes.Contains(data, value) }); at >= 0 {
			return s.names[at], nil
		}
		// A layer that is cut short fails at its next entry.
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		kept = copy(s.buffer, data[len(data)-s.overlap:])
	}
}
