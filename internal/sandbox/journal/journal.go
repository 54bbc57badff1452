// Package journal keeps what has happened to a sandbox. It lasts for the sandbox's life, through all its VMs.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	// maxBytes is the size of one of the two files of events. That is some months of renewals.
	maxBytes        = 512 << 10
	eventsFile      = "events.jsonl"
	olderEventsFile = "events.1.jsonl"
)

// Kind is what an event is about.
type Kind string

// The kinds of event.
const (
	Apply   Kind = "apply"
	Boot    Kind = "boot"
	Stop    Kind = "stop"
	Crash   Kind = "crash"
	Renewal Kind = "renewal"
	Fetch   Kind = "fetch"
	Backup  Kind = "backup"
	Restore Kind = "restore"
)

// Event is one line of the log.
type Event struct {
	Time   time.Time `json:"time"`
	Kind   Kind      `json:"kind"`
	Failed bool      `json:"failed,omitempty"`
	Text   string    `json:"text"`
}

// Journal is the directory of one sandbox.
type Journal string

// Of gives a sandbox's journal in a store's directory of records.
func Of(recordsDir, sandbox string) Journal {
	return Journal(filepath.Join(recordsDir, "journals", sandbox))
}

// Path is that of a file in the journal.
func (j Journal) Path(name string) string { return filepath.Join(string(j), name) }

// Note adds an event. The caller holds the sandbox's lock. What has happened stands whether or not it can be noted, so Note never fails.
func (j Journal) Note(kind Kind, format string, args ...any) {
	j.add(Event{Kind: kind, Text: fmt.Sprintf(format, args...)})
}

// NoteFailure is Note for something that did not work.
func (j Journal) NoteFailure(kind Kind, format string, args ...any) {
	j.add(Event{Kind: kind, Failed: true, Text: fmt.Sprintf(format, args...)})
}

func (j Journal) add(event Event) {
	event.Time, event.Text = time.Now().UTC(), fmt.Sprintf("%.1000s", strings.Join(strings.Fields(lexical.PlainText(event.Text)), " "))
	line, _ := json.Marshal(event) // plain data cannot fail
	if info, err := os.Stat(j.Path(eventsFile)); err == nil && info.Size() > maxBytes {
		_ = os.Rename(j.Path(eventsFile), j.Path(olderEventsFile))
	}
	_ = hostfile.MakeDir(string(j))
	if file, err := os.OpenFile(j.Path(eventsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		// The line break comes first, so that a line which a full disk has cut short spoils no other.
		_, _ = file.Write(append([]byte{'\n'}, line...))
		_ = file.Close()
	}
}

// Events has the oldest first.
func (j Journal) Events() (events []Event, err error) {
	for _, name := range []string{olderEventsFile, eventsFile} {
		content, err := os.ReadFile(j.Path(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(content) {
			var event Event
			if json.Unmarshal(line, &event) == nil {
				events = append(events, event)
			}
		}
	}
	return events, nil
}

// Remove deletes the journal.
func (j Journal) Remove() error { return hostfile.Explain(os.RemoveAll(string(j))) }
