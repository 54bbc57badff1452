//go:build bench

package bench_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	smallTree = 20_000
	largeTree = 200_000
	// sourceFileSize makes 20,000 files about 256 MB.
	sourceFileSize = 12_800
	// ignored is in the form that git and Docker read alike.
	ignored = "**/node_modules\n**/__pycache__\n**/*.pyc\n**/*.log\n/dist\n"
)

func treeFile(i int) string {
	return fmt.Sprintf("package-%d/module-%d/part-%d/source_file_%d.ts", i/2000, i/200%10, i/20%10, i)
}

// writeTree writes the same files every time, 20 to a directory, most of them small and a few large.
func writeTree(t *testing.T, dir string, files, meanSize int) {
	source := rand.NewChaCha8([32]byte{})
	random, buffer := rand.New(source), make([]byte, 200*meanSize)
	for i := range files {
		path := filepath.Join(dir, treeFile(i))
		if i%20 == 0 {
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		}
		const spread = 1.5
		size := float64(meanSize) * math.Exp(spread*random.NormFloat64()-spread*spread/2)
		content := buffer[:min(int(size), len(buffer))]
		_, _ = source.Read(content)
		require.NoError(t, os.WriteFile(path, content, 0o644))
	}
}
