package cli

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// progress counts the bytes that are written to it.
type progress struct{ bytes atomic.Int64 }

func (p *progress) Write(data []byte) (int, error) {
	p.bytes.Add(int64(len(data)))
	return len(data), nil
}

func (p *progress) size() string { return units.HumanSize(float64(p.bytes.Load())) }

// showProgress says what is going on once that has taken a while. A terminal gets one line that changes, and a log a line now and then.
func showProgress(cmd *cobra.Command, what string) (p *progress, stop func()) {
	p = &progress{}
	every, format, erase := 15*time.Second, "%s\n", ""
	if file, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		every, format, erase = time.Second, "\r%s\x1b[K", "\r\x1b[K"
	}
	began, done, ended := time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-done:
				cmd.PrintErr(erase)
				return
			case <-time.After(every):
			}
			line := fmt.Sprintf("%s (%s)", what, time.Since(began).Round(time.Second))
			if p.bytes.Load() > 0 {
				line += ": " + p.size()
			}
			cmd.PrintErrf(format, line)
		}
	}()
	return p, func() { close(done); <-ended }
}
