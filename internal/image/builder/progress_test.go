package builder

import (
	"strings"
	"testing"
	"time"

	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"
)

func TestAFinishedWriteIsLoggedOnce(t *testing.T) {
	p, err := watchProgress(nil, nil, nil)
	require.NoError(t, err)
	var statuses []*client.SolveStatus
	for _, report := range []string{"write enter.sh", "steps[0]: write /c", "write enter.sh", "steps[0]: write /c", "write enter.sh!no space"} {
		name, failure, _ := strings.Cut(report, "!")
		status := &client.SolveStatus{Vertexes: []*client.Vertex{{Digest: digest.FromString(name), Name: name, Error: failure, Completed: new(time.Now())}}}
		statuses = append(statuses, status)
		p.statuses <- status
	}
	close(p.statuses)
	require.Nil(t, p.wait())
	var shown []int
	for _, status := range statuses {
		shown = append(shown, len(status.Vertexes))
	}
	require.Equal(t, []int{1, 1, 0, 1, 1}, shown, "a user's step and a failure are always shown")
}
