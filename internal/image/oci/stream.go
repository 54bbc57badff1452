package oci

import (
	"context"
	"io"
)

// Interruptible fails once ctx has ended. A file, a decompressor and containerd's local store all ignore a context.
func Interruptible(ctx context.Context, from io.Reader) io.Reader { return interruptible{ctx, from} }

type interruptible struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptible) Read(data []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.from.Read(data)
}

// interruptibleWriter is Interruptible for the other end of a copy.
type interruptibleWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptibleWriter) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.to.Write(data)
}
