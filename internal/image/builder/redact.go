package builder

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	mask = "***"
	// minSecretLine keeps a line such as "}" in a secret of several lines from being masked everywhere.
	minSecretLine = 8
)

// A step's text may hold a sensitive value. BuildKit repeats it in an error, and bash the line that it cannot parse.
var (
	quotedCommand = regexp.MustCompile(`(?s)process ".*" did not complete successfully: |executor failed running \[.*\]: `)
	echoedLine    = regexp.MustCompile("(?m)^/bin/bash: -c: line \\d+: `.*\n")
)

func withoutCommand(failure string) string {
	return strict.Redact(quotedCommand.ReplaceAllString(failure, ""))
}

// redactor masks secrets in what steps print, also when one is split between two writes.
type redactor struct {
	secrets []string
	masks   *strings.Replacer
	held    map[stream]*client.VertexLog
}

type stream struct {
	vertex digest.Digest
	number int
}

func newRedactor(values []string) *redactor {
	r := &redactor{held: map[stream]*client.VertexLog{}}
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			r.secrets = append(r.secrets, value)
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLine {
				r.secrets = append(r.secrets, line)
			}
		}
	}
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range r.secrets {
		pairs = append(pairs, secret, mask)
	}
	r.masks = strings.NewReplacer(pairs...)
	return r
}

// redact changes status in place. It holds back the end of a write that could be the start of a secret.
func (r *redactor) redact(status *client.SolveStatus) {
	for _, entry := range status.Logs {
		from := stream{entry.Vertex, entry.Stream}
		if earlier := r.held[from]; earlier != nil {
			entry.Data = slices.Concat(earlier.Data, entry.Data)
		}
		data := []byte(r.masks.Replace(echoedLine.ReplaceAllString(string(entry.Data), "")))
		safe := r.safeLength(data)
		rest := *entry
		entry.Data, rest.Data, r.held[from] = data[:safe], data[safe:], &rest
	}
	for _, vertex := range status.Vertexes {
		vertex.Error = r.masks.Replace(withoutCommand(vertex.Error))
		for from, rest := range r.held {
			if from.vertex == vertex.Digest && vertex.Completed != nil && len(rest.Data) > 0 {
				// The step has ended, so this is at most a part of a secret. A long part is still masked.
				if len(rest.Data) >= minSecretLine {
					rest.Data = []byte(mask)
				}
				status.Logs = append(status.Logs, rest)
				delete(r.held, from)
			}
		}
	}
}

func (r *redactor) safeLength(data []byte) int {
	safe := len(data)
	for _, secret := range r.secrets {
		for start := max(len(data)-len(secret)+1, 0); start < safe; start++ {
			if bytes.Equal(data[start:], []byte(secret[:len(data)-start])) {
				safe = start
			}
		}
	}
	return safe
}
