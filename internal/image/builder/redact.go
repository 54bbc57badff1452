package builder

import (
	"slices"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/mask"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// A step's text may hold a sensitive value. BuildKit repeats it in an error, and bash the line that it cannot parse.
var (
	quotedCommand = lexical.Pattern(`(?s)process ".*" did not complete successfully: |executor failed running \[.*\]: `)
	echoedLine    = lexical.Pattern("(?m)^/bin/bash: -c: line \\d+: `.*\n")
)

func withoutCommand(failure string) string {
	return strict.Redact(quotedCommand().ReplaceAllString(failure, ""))
}

// redactor masks secrets in what steps print, also when one is split between two writes.
type redactor struct {
	secrets *mask.Secrets
	held    map[stream]*client.VertexLog
}

type stream struct {
	vertex digest.Digest
	number int
}

func newRedactor(values []string) *redactor {
	return &redactor{secrets: mask.New(values), held: map[stream]*client.VertexLog{}}
}

// redact changes status in place. It holds back the end of a write that could be the start of a secret.
func (r *redactor) redact(status *client.SolveStatus) {
	for _, entry := range status.Logs {
		from := stream{entry.Vertex, entry.Stream}
		if earlier := r.held[from]; earlier != nil {
			entry.Data = slices.Concat(earlier.Data, entry.Data)
		}
		rest := *entry
		entry.Data, rest.Data = r.secrets.Split(echoedLine().ReplaceAllString(string(entry.Data), ""))
		r.held[from] = &rest
	}
	for _, vertex := range status.Vertexes {
		vertex.Error = r.secrets.Hide(withoutCommand(vertex.Error))
		for from, rest := range r.held {
			if from.vertex == vertex.Digest && vertex.Completed != nil && len(rest.Data) > 0 {
				rest.Data = mask.Last(rest.Data)
				status.Logs = append(status.Logs, rest)
				delete(r.held, from)
			}
		}
	}
}
