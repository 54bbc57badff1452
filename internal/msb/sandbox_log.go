package msb

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const debugLevel = "debug"

// The logs of a sandbox.
const (
	KernelLog  = "kernel.log"
	RuntimeLog = "runtime.log"
)

// maxLogLine is where a line is cut, since a guest can write to the kernel's log without end.
const maxLogLine = 16 << 10

// LogDir holds the logs of a sandbox's kernel and runtime, until it is removed.
func (s Sandboxes) LogDir(name string) string { return filepath.Join(s.Dir(name), "logs") }

// Log reads one log from its oldest line on, through msb's rotations. `msb logs` reads only the newest file.
type Log struct {
	path string
	// older are the rotated files that are still to be read.
	older   []string
	file    *os.File
	partial string
}

// OpenLog takes KernelLog or RuntimeLog. It need not exist yet.
func (s Sandboxes) OpenLog(sandbox, name string) *Log {
	path := filepath.Join(s.LogDir(sandbox), name)
	return &Log{path: path, older: []string{path + ".4", path + ".3", path + ".2", path + ".1"}}
}

// Read gives each whole line that has been written since the last call.
func (l *Log) Read(each func(line string)) error {
	for {
		if l.file == nil {
			next := l.path
			if len(l.older) > 0 {
				next, l.older = l.older[0], l.older[1:]
			}
			switch file, err := os.Open(next); {
			case errors.Is(err, fs.ErrNotExist) && next == l.path:
				return nil
			case errors.Is(err, fs.ErrNotExist):
				continue
			case err != nil:
				return err
			default:
				l.file = file
			}
		}
		// This comes first, so that what was written just before a rotation is read.
		current := l.isCurrent()
		if err := l.readLines(each); err != nil || current {
			return err
		}
		l.Close()
	}
}

// isCurrent is false once the open file has been rotated or removed, or emptied by a new boot.
func (l *Log) isCurrent() bool {
	open, openErr := l.file.Stat()
	named, namedErr := os.Stat(l.path)
	offset, seekErr := l.file.Seek(0, io.SeekCurrent)
	return errors.Join(openErr, namedErr, seekErr) == nil && os.SameFile(open, named) && named.Size() >= offset
}

func (l *Log) readLines(each func(string)) error {
	for reader := bufio.NewReaderSize(l.file, maxLogLine); ; {
		data, err := reader.ReadSlice('\n')
		if len(l.partial) < maxLogLine {
			l.partial += string(data)
		}
		switch {
		case err == nil:
			each(strings.TrimRight(l.partial, "\r\n"))
			l.partial = ""
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// Close may be called more than once.
func (l *Log) Close() {
	if l.file != nil {
		_ = l.file.Close()
		l.file = nil
	}
}

// LogEntry is a line of RuntimeLog.
type LogEntry struct {
	Time          time.Time
	Level, Source string
	// Text is the message, and then its fields as KEY=VALUE. A guest chooses some of the values.
	Text string
}

// ParseLogEntry is false for a line that continues another.
func ParseLogEntry(line string) (entry LogEntry, ok bool) {
	stamp, rest, _ := strings.Cut(line, " ")
	entry.Level, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
	entry.Source, entry.Text, ok = strings.Cut(rest, ": ")
	var err error
	entry.Time, err = time.Parse(time.RFC3339Nano, stamp)
	return entry, ok && err == nil
}

// IsProblem reports whether e is a warning or an error.
func (e LogEntry) IsProblem() bool { return e.Level == "WARN" || e.Level == "ERROR" }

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
	pattern *regexp.Regexp
}{
	{RefusedName, regexp.MustCompile(`^DNS query denied by network policy domain=(?P<target>.*)`)},
	{RefusedName, regexp.MustCompile(`^TLS egress denied by (domain|default) policy sni=(?P<target>\S*) dst=`)},
	{RefusedAnswer, regexp.MustCompile(`^DNS rebind protection: response contains private IP domain=(?P<target>.*)`)},
	{RefusedTLS, regexp.MustCompile(`^(TCP egress|TLS bypass|CONNECT tunnel) denied by strict hostname policy sni=(Some\()?"?(?P<target>.*?)"?\)? dst=\S*:(?P<port>\d+)$`)},
	{RefusedProtocol, regexp.MustCompile(`^TCP egress denied by strict hostname policy dst=(?P<target>\S*)`)},
	{RefusedAddress, regexp.MustCompile(`^TCP egress denied by domain policy dst=(?P<target>\S*)`)},
	{RefusedSecret, regexp.MustCompile(`^secret violation: placeholder detected for disallowed host.*? secret_env_var=(?P<secret>\S*) .*? sni=(?P<target>\S*) host=(?P<fallback>\S*)`)},
}

// Refusal is false for any other entry.
func (e LogEntry) Refusal() (Refusal, bool) {
	if !strings.HasPrefix(e.Source, "microsandbox_network") {
		return Refusal{}, false
	}
	for _, line := range refusalLines {
		if match := line.pattern.FindStringSubmatchIndex(e.Text); match != nil {
			field := func(name string) string { return string(line.pattern.ExpandString(nil, "$"+name, e.Text, match)) }
			// Plain HTTP has no SNI.
			return Refusal{line.kind, cmp.Or(field("target"), field("fallback")), field("port"), field("secret")}, true
		}
	}
	return Refusal{}, false
}
