package shell

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"
)

// The guest's side writes these on its standard error.
const (
	// startedMark leads the line that names the command's process group.
	startedMark = "msb-shell-started "
	// endedMark follows all of the command's output.
	endedMark = "\x00msb-shell-ended\n"
)

// awaitStart reads up to the mark. It gives the process group, or zero if msb ended first, and what msb said.
func awaitStart(stderr *bufio.Reader) (group int, said string) {
	for {
		line, err := stderr.ReadString('\n')
		if number, marked := strings.CutPrefix(line, startedMark); marked {
			group, _ = strconv.Atoi(strings.TrimSpace(number))
			return group, said
		}
		if said += line; err != nil {
			return 0, said
		}
	}
}

// pad writes one line of blanks, a little at a time until end is called. The guest's side drops
// it. An msb that could not start the command is silent until its read of the input returns.
func pad(input io.Writer) (end func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(200 * time.Millisecond):
				_, _ = io.WriteString(input, " ")
			case <-stop:
				_, _ = io.WriteString(input, "\n")
				return
			}
		}
	}()
	return func() { close(stop); <-stopped }
}

// copyErrors copies all but endedMark, at which it calls ended. It holds back only what may be
// the start of the mark, and reads on when nobody takes the copy.
func copyErrors(to io.Writer, from io.Reader, ended func()) {
	var held []byte
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		before, after, marked := bytes.Cut(append(held, buffer[:count]...), []byte(endedMark))
		if marked {
			ended()
		}
		text := append(before, after...) //nolint:gocritic // before is ours to overwrite.
		held = nil
		if at := bytes.LastIndexByte(text, endedMark[0]); at >= 0 && err == nil && bytes.HasPrefix([]byte(endedMark), text[at:]) {
			text, held = text[:at], bytes.Clone(text[at:])
		}
		if len(text) > 0 {
			_, _ = to.Write(text)
		}
		if err != nil {
			return
		}
	}
}
