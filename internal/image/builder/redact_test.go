package builder

import (
	"testing"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/stretchr/testify/require"
)

func TestASecretIsMaskedWhereverAWriteEnds(t *testing.T) {
	const output, want = "a hunter2 b second line c hunt", "a *** b *** c hunt"
	for cut := range len(output) {
		masks := newRedactor([]string{"hunter2", "first line\nsecond line\n", ""})
		got := ""
		for _, status := range []*client.SolveStatus{
			{Logs: []*client.VertexLog{{Data: []byte(output[:cut])}}},
			{Logs: []*client.VertexLog{{Data: []byte(output[cut:])}}},
			{Vertexes: []*client.Vertex{{Completed: &time.Time{}}}},
		} {
			masks.redact(status)
			for _, entry := range status.Logs {
				got += string(entry.Data)
			}
		}
		require.Equal(t, want, got, "cut at %d", cut)
	}
}
