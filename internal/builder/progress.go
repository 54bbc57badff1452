package builder

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/frontend"
)

// progress writes a build's log, and remembers which step failed and what it last printed.
type progress struct {
	statuses chan *client.SolveStatus
	done     chan struct{}
	tails    map[digest.Digest]*tail
	failed   *client.Vertex
}

func watchProgress(log io.Writer, secrets []string) (*progress, error) {
	display, err := progressui.NewDisplay(log, progressui.PlainMode)
	if err != nil {
		return nil, err
	}
	p := &progress{statuses: make(chan *client.SolveStatus), done: make(chan struct{}), tails: map[digest.Digest]*tail{}}
	shown := make(chan *client.SolveStatus)
	go func() {
		defer close(shown)
		masks := newRedactor(secrets)
		for status := range p.statuses {
			masks.redact(status)
			p.note(status)
			shown <- status
		}
	}()
	go func() {
		defer close(p.done)
		// Not the build's context: a cancelled build's last words belong in the log too.
		_, _ = display.UpdateFrom(context.Background(), shown)
	}()
	return p, nil
}

func (p *progress) note(status *client.SolveStatus) {
	for _, entry := range status.Logs {
		if p.tails[entry.Vertex] == nil {
			p.tails[entry.Vertex] = &tail{}
		}
		p.tails[entry.Vertex].write(entry.Data)
	}
	for _, vertex := range status.Vertexes {
		// The steps beside a failed one are cancelled, and are not the cause.
		if p.failed == nil && vertex.Error != "" && !strings.Contains(vertex.Error, context.Canceled.Error()) {
			p.failed = vertex
		}
	}
}

// wait returns once the log is complete, with the step of ours that failed, if one did.
func (p *progress) wait() *frontend.StepError {
	<-p.done
	if p.failed == nil {
		return nil
	}
	label, ours := frontend.LabelOf(p.failed.Name)
	if !ours {
		return nil
	}
	failure := &frontend.StepError{Label: label, Cause: plainError(errors.New(p.failed.Error))}
	if last := p.tails[p.failed.Digest]; last != nil {
		failure.Output = last.lines()
	}
	return failure
}
