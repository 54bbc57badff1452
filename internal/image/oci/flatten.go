package oci

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// Flatten gives the files of one platform's image as a single tar. It does not use go-containerregistry's
// Extract, which breaks a hard link whose first name an upper layer has replaced or removed.
func (i Image) Flatten(ctx context.Context) (io.ReadCloser, error) {
	contents, err := i.Contents(ctx)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	f := &flattener{image: i, out: tar.NewWriter(writer), above: newCover(), waiting: map[string][]string{}}
	go func() { _ = writer.CloseWithError(f.write(ctx, contents.Layers)) }()
	return reader, nil
}

// flattener goes from the top layer down. Its names are relative to the root, and clean.
type flattener struct {
	image Image
	out   *tar.Writer
	above cover
	// waiting has the hard links that are not written yet, by the name that they link to.
	waiting map[string][]string
}

// cover is what some layers hide of the layers below: paths, and the contents of directories.
type cover struct{ names, contents map[string]bool }

func newCover() cover { return cover{map[string]bool{}, map[string]bool{}} }

func (c cover) hides(name string) bool {
	hidden := c.names[name]
	for !hidden && name != "." {
		name = path.Dir(name)
		hidden = c.contents[name]
	}
	return hidden
}

// add records what an entry hides, and reports whether the entry is a whiteout.
func (c cover) add(name string, isDir bool) (whiteout bool) {
	hidden, opaque, whiteout := Whiteout(name)
	if !opaque {
		c.names[hidden] = true
	}
	if whiteout || !isDir {
		c.contents[hidden] = true
	}
	return whiteout
}

func (f *flattener) write(ctx context.Context, layers []ocispec.Descriptor) error {
	for _, layer := range slices.Backward(layers) {
		if err := f.writeLayer(ctx, layer); err != nil {
			return err
		}
	}
	for target, links := range f.waiting {
		return fmt.Errorf("%.200q is a hard link to %.200q, which the image lacks", links[0], target)
	}
	return f.out.Close()
}

func (f *flattener) writeLayer(ctx context.Context, layer ocispec.Descriptor) error {
	// entries has the place of each file that a link may lead to, and firstNames the file of each link.
	own, entries, firstNames := newCover(), map[string]int{}, map[string]string{}
	fromAbove := f.waiting
	f.waiting = map[string][]string{}
	err := f.image.WalkLayer(ctx, layer, func(entry int, header *tar.Header, content io.Reader) error {
		name := spec.RelativePath(header.Name)
		if header.Typeflag == tar.TypeXGlobalHeader || own.add(name, header.Typeflag == tar.TypeDir) {
			return nil
		}
		if header.Typeflag != tar.TypeLink {
			delete(firstNames, name)
			if entries[name] = entry; f.above.hides(name) {
				return nil
			}
			return f.writeEntry(name, header, content)
		}
		target := spec.RelativePath(header.Linkname)
		target = cmp.Or(firstNames[target], target)
		firstNames[name] = target
		_, here := entries[target]
		switch {
		case f.above.hides(name):
		case here && !f.above.hides(target):
			return f.writeLink(name, target, header)
		default:
			f.waiting[target] = append(f.waiting[target], name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, target := range slices.Sorted(maps.Keys(fromAbove)) {
		first := cmp.Or(firstNames[target], target)
		f.waiting[first] = append(f.waiting[first], fromAbove[target]...)
	}
	if err := f.writeWaiting(ctx, layer, entries); err != nil {
		return err
	}
	maps.Copy(f.above.names, own.names)
	maps.Copy(f.above.contents, own.contents)
	return nil
}

// writeWaiting reads the layer again, if the layer has a file that a waiting link leads to.
func (f *flattener) writeWaiting(ctx context.Context, layer ocispec.Descriptor, entries map[string]int) error {
	wanted := map[int][]string{}
	for target, links := range f.waiting {
		if entry, here := entries[target]; here {
			wanted[entry] = links
			delete(f.waiting, target)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return f.image.WalkLayer(ctx, layer, func(entry int, header *tar.Header, content io.Reader) error {
		links, first := wanted[entry], spec.RelativePath(header.Name)
		if len(links) > 0 && f.above.hides(first) {
			first, links = links[0], links[1:]
			if err := f.writeEntry(first, header, content); err != nil {
				return err
			}
		}
		for _, link := range links {
			if err := f.writeLink(link, first, header); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *flattener) writeEntry(name string, header *tar.Header, content io.Reader) error {
	renamed := *header
	// Only PAX holds any name, and any time.
	if renamed.Name, renamed.Format = name, tar.FormatPAX; renamed.Typeflag == tar.TypeGNUSparse {
		renamed.Typeflag = tar.TypeReg
	}
	if err := f.out.WriteHeader(&renamed); err != nil {
		return err
	}
	_, err := io.Copy(f.out, content)
	return err
}

// writeLink takes the owner, the mode and the times from like.
func (f *flattener) writeLink(name, target string, like *tar.Header) error {
	link := *like
	link.Typeflag, link.Linkname, link.Size = tar.TypeLink, target, 0
	return f.writeEntry(name, &link, strings.NewReader(""))
}
