package msb

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// RefusalKind is why msb stopped a request.
type RefusalKind string

// The kinds that msb logs.
const (
	RefusedName    RefusalKind = "not allowed"
	RefusedAnswer  RefusalKind = "private address"
	RefusedAddress RefusalKind = "address without its name"
	RefusedSecret  RefusalKind = "placeholder"
	// RefusedTLS and RefusedProtocol are strict mode's.
	RefusedTLS      RefusalKind = "HTTPS on another port"
	RefusedProtocol RefusalKind = "not HTTP or HTTPS"
)

// Refusal is a request that msb stopped. Target, Port and Secret are unchecked.
type Refusal struct {
	Kind                 RefusalKind
	Target, Port, Secret string
}

// refusalLines are no API of msb's. A guest's own text comes after what each one matches.
var refusalLines = []struct {
	kind    RefusalKind
	pattern func() *regexp.Regexp
}{
	{RefusedName, lexical.Pattern(`^DNS query denied by network policy domain=(?P<target>.*)`)},
	{RefusedName, lexical.Pattern(`^TLS egress denied by (domain|default) policy sni=(?P<target>\S*) dst=`)},
	{RefusedAnswer, lexical.Pattern(`^DNS rebind protection: response contains private IP domain=(?P<target>.*)`)},
	{RefusedTLS, lexical.Pattern(`^(TCP egress|TLS bypass|CONNECT tunnel) denied by strict hostname policy sni=(Some\()?"?(?P<target>.*?)"?\)? dst=\S*:(?P<port>\d{1,5})$`)},
	{RefusedProtocol, lexical.Pattern(`^TCP egress denied by strict hostname policy dst=(?P<target>\S*)`)},
	{RefusedAddress, lexical.Pattern(`^TCP egress denied by domain policy dst=(?P<target>\S*)`)},
	{RefusedSecret, lexical.Pattern(`^secret violation: placeholder detected for disallowed host.*? secret_env_var=(?P<secret>\S*) .*? sni=(?P<target>\S*) host=(?P<fallback>\S*)`)},
}

// Refusal is false for any other entry.
func (e LogEntry) Refusal() (Refusal, bool) {
	if !strings.HasPrefix(e.Source, networkSource) {
		return Refusal{}, false
	}
	for _, line := range refusalLines {
		if match := line.pattern().FindStringSubmatchIndex(e.Text); match != nil {
			field := func(name string) string { return string(line.pattern().ExpandString(nil, "$"+name, e.Text, match)) }
			// Plain HTTP has no SNI.
			return Refusal{line.kind, cmp.Or(field("target"), field("fallback")), field("port"), field("secret")}, true
		}
	}
	return Refusal{}, false
}

const (
	// networkSource starts the source of each line that may be a refusal.
	networkSource = "microsandbox_network"
	// rotatedLogs is how many full files msb keeps beside the one that it writes.
	rotatedLogs = 3
	// headSize takes in the time of a line, which no other file starts with.
	headSize = 256
)

// LogCursor is a place in a runtime log. A file is known by its start, because msb renames it, and a new VM may get its inode.
type LogCursor struct {
	Head   []byte `json:"head,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	// Written is when that file had last been written to.
	Written time.Time `json:"written,omitzero"`
}

// logFile is one open file of a log, and the place from which it is to be read.
type logFile struct {
	*os.File
	LogCursor
}

// ReadRefusals gives the refusals that follow from, and the end of the last whole line. Where from's file is gone, it
// starts at the oldest file, and missed says whether msb has dropped lines that nobody has read.
func (s Sandboxes) ReadRefusals(name string, from LogCursor, each func(time.Time, Refusal)) (to LogCursor, missed bool, err error) {
	files, missed, err := s.openFrom(name, from)
	to = from
	// msb may rotate in the middle of a line.
	var line []byte
	for _, file := range slices.Backward(files) {
		defer file.Close()
		if len(line) == 0 {
			to = file.LogCursor
		}
		for reader := bufio.NewReaderSize(io.NewSectionReader(file, file.Offset, math.MaxInt64-file.Offset), maxLogLine); err == nil; {
			data, readErr := reader.ReadSlice('\n')
			if file.Offset += int64(len(data)); len(line) < maxLogLine {
				line = append(line, data...)
			}
			if errors.Is(readErr, io.EOF) {
				break
			}
			if readErr == nil {
				giveRefusal(line, each)
				to, line = file.LogCursor, line[:0]
			} else if !errors.Is(readErr, bufio.ErrBufferFull) {
				err = readErr
			}
		}
	}
	return to, missed, err
}

// LogBegan is the time of the oldest line that msb still has, and zero without a log.
func (s Sandboxes) LogBegan(name string) (began time.Time) {
	files, _, _ := s.openFrom(name, LogCursor{})
	for _, file := range files {
		_ = file.Close()
		entry, _ := ParseLogEntry(string(file.Head))
		began = cmp.Or(entry.Time, file.Written)
	}
	return began
}

func giveRefusal(line []byte, each func(time.Time, Refusal)) {
	// Nearly every line ends here, before it has been copied.
	if !bytes.Contains(line, []byte(networkSource)) {
		return
	}
	if entry, ok := ParseLogEntry(strings.TrimRight(string(line), "\r\n")); ok {
		if refusal, refused := entry.Refusal(); refused {
			each(entry.Time, refusal)
		}
	}
}

// openFrom opens the newest file first, so that a rotation meanwhile can repeat a file and never hide one.
func (s Sandboxes) openFrom(name string, from LogCursor) (files []logFile, missed bool, err error) {
	for age := range rotatedLogs + 1 {
		file, err := openLogFile(strings.TrimSuffix(fmt.Sprintf("%s.%d", filepath.Join(s.LogDir(name), RuntimeLog), age), ".0"))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return files, false, err
		case len(file.Head) == 0 || slices.ContainsFunc(files, func(newer logFile) bool { return bytes.Equal(newer.Head, file.Head) }):
			_ = file.Close()
			continue
		case len(from.Head) > 0 && bytes.HasPrefix(file.Head, from.Head):
			file.Offset = from.Offset
			return append(files, file), false, nil
		}
		// A boot may empty the newest file alone. The older files have then been read already.
		if age > 0 && !file.Written.After(from.Written) {
			_ = file.Close()
			break
		}
		files, missed = append(files, file), age == rotatedLogs
	}
	return files, missed, nil
}

func openLogFile(path string) (file logFile, err error) {
	if file.File, err = os.Open(path); err != nil {
		return file, err
	}
	info, err := file.Stat()
	if err == nil {
		file.Written = info.ModTime()
		file.Head, err = io.ReadAll(io.LimitReader(file, headSize))
	}
	if err != nil {
		_ = file.Close()
	}
	return file, err
}
