package builder

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/util/progress/progressui"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	standardOutput = 1
	maxWarnings    = 20
)

// progress writes a build's log, and remembers which step failed and what that step last printed.
type progress struct {
	statuses chan *client.SolveStatus
	displays sync.WaitGroup
	tails    map[digest.Digest]*tail
	failed   *client.Vertex
	// unfinished is the last line of each step's output, until the line ends.
	unfinished map[digest.Digest]string
	warnings   []string
	// written has the writes of texts that have finished.
	written map[digest.Digest]bool
	// ahead may be nil.
	ahead *ahead
}

// Console shows a build to a user who is waiting.
type Console struct {
	Out  io.Writer
	Mode progressui.DisplayMode
}

func watchProgress(consoles []Console, secrets []string, ahead *ahead) (*progress, error) {
	var displays []progressui.Display
	for _, console := range consoles {
		display, err := progressui.NewDisplay(console.Out, console.Mode)
		if err != nil {
			return nil, err
		}
		displays = append(displays, display)
	}
	p := &progress{statuses: make(chan *client.SolveStatus), tails: map[digest.Digest]*tail{}, unfinished: map[digest.Digest]string{}, written: map[digest.Digest]bool{}, ahead: ahead}
	var feeds []chan *client.SolveStatus
	for _, display := range displays {
		feed := make(chan *client.SolveStatus)
		feeds = append(feeds, feed)
		// Not the build's context: a cancelled build's last words belong in the log too.
		p.displays.Go(func() { _, _ = display.UpdateFrom(context.Background(), feed) })
	}
	p.displays.Go(func() {
		masks := newRedactor(secrets)
		for status := range p.statuses {
			masks.redact(status)
			p.note(status)
			status.Vertexes = slices.DeleteFunc(status.Vertexes, p.isRepeat)
			for _, feed := range feeds {
				feed <- status
			}
		}
		for _, feed := range feeds {
			close(feed)
		}
	})
	return p, nil
}

func (p *progress) note(status *client.SolveStatus) {
	for _, entry := range status.Logs {
		if p.tails[entry.Vertex] == nil {
			p.tails[entry.Vertex] = &tail{}
		}
		p.tails[entry.Vertex].write(entry.Data)
		if entry.Stream == standardOutput {
			p.noteWarnings(entry)
		}
	}
	for _, vertex := range status.Vertexes {
		if p.ahead != nil {
			p.ahead.note(vertex)
		}
		// The steps beside a failed step are cancelled, and are not the cause. Nor is a trial, which has no label.
		if _, ours := recipe2llb.LabelOf(vertex.Name); ours && p.failed == nil && vertex.Error != "" && !strings.Contains(vertex.Error, context.Canceled.Error()) {
			p.failed = vertex
		}
	}
}

// BuildKit reports a finished write again when a later step mounts the same script. isRepeat keeps
// those reports out of the log.
func (p *progress) isRepeat(vertex *client.Vertex) bool {
	repeat := p.written[vertex.Digest] && vertex.Error == ""
	if vertex.Completed != nil && recipe2llb.WritesTexts(vertex.Name) {
		p.written[vertex.Digest] = true
	}
	return repeat
}

func (p *progress) noteWarnings(entry *client.VertexLog) {
	lines := strings.Split(p.unfinished[entry.Vertex]+string(entry.Data), "\n")
	last := lines[len(lines)-1]
	p.unfinished[entry.Vertex] = last[:min(len(last), tailBytes)]
	for _, line := range lines[:len(lines)-1] {
		if warning, marked := strings.CutPrefix(line, recipe.WarningMark); marked && len(p.warnings) < maxWarnings {
			if warning = lexical.PlainText(warning); !slices.Contains(p.warnings, warning) {
				p.warnings = append(p.warnings, warning)
			}
		}
	}
}

// wait returns once the log is complete, with the step of ours that failed, if one did.
func (p *progress) wait() *recipe2llb.StepError {
	p.displays.Wait()
	if p.failed == nil {
		return nil
	}
	label, _ := recipe2llb.LabelOf(p.failed.Name)
	failure := &recipe2llb.StepError{Label: label, Cause: plainError(errors.New(p.failed.Error))}
	if last := p.tails[p.failed.Digest]; last != nil {
		failure.Output = last.lines()
	}
	return failure
}
