package msb

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// FellOver reports whether a VM that msb lists as stopped was asked by nobody to stop. msb gives that
// status also after a panic of the guest's kernel, and after a signal, as when the host shuts down.
func (s Sandboxes) FellOver(name string) bool {
	log := s.endOfLog(name, RuntimeLog)
	thisBoot := log[max(strings.LastIndex(log, "sandbox starting"), 0):]
	// `msb stop --force` leaves the VM no time for its last line.
	return strings.Contains(thisBoot, "Vmm is stopping") && !strings.Contains(thisBoot, "core.shutdown") &&
		!strings.Contains(s.endOfLog(name, KernelLog), "reboot: Power down")
}

// endOfLog is empty for a log that cannot be read.
func (s Sandboxes) endOfLog(sandbox, name string) string {
	const size = 1 << 20
	file, err := os.Open(filepath.Join(s.LogDir(sandbox), name))
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-size, io.SeekEnd) // A shorter log is read from its start.
	end, _ := io.ReadAll(io.LimitReader(file, size))
	return string(end)
}
