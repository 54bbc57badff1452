package imagestore

import (
	"context"
	"errors"
	"fmt"
	"io"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// Need is something that only the caller has, since the caller builds. Exactly one field is set.
type Need struct {
	// Image asks for a build.
	Image bool
	// Layer asks for the bytes of one layer, and Archive for the whole image as an OCI archive. Both come as a stream.
	Layer   *ocispec.Descriptor
	Archive bool
	// Note is a line for the build's log.
	Note string
}

// Answer ends a Need. The fields after Error go with Image.
type Answer struct {
	Error     string
	Documents Documents
	// Staged is what msb was given during the build.
	Staged Traffic
	// From is the image's reference by digest in a registry, if the caller has found it in one.
	From string
}

// Ask puts a need to the caller, and writes its stream to w. msb asks for several layers side by side.
type Ask func(need Need, w io.Writer) Answer

func (a Answer) err() error {
	if a.Error == "" {
		return nil
	}
	return errors.New(a.Error)
}

func (ask Ask) notef(format string, args ...any) { ask(Need{Note: fmt.Sprintf(format, args...)}, nil) }

func (ask Ask) writeArchive(_ context.Context, w io.Writer) error {
	return ask(Need{Archive: true}, w).err()
}
