//go:build bench

package bench_test

import (
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/go-units"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// benchTraffic counts all that passes between us and BuildKit after an edit. Whatever reaches msb comes that way.
func benchTraffic(t *testing.T) {
	image := newBenchedImage(t, agentImage)
	on := newMachine(t, image.mirror)
	ours.build(t, on, image)
	image.edit(t)
	listener, err := net.Listen("unix", filepath.Join(testenv.Dir(t), "counted.sock"))
	require.NoError(t, err)
	defer listener.Close()
	var moved byteCount
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, strings.TrimPrefix(on.buildkit, "unix://"), &moved)
		}
	}()
	counted := *on
	counted.buildkit = "unix://" + listener.Addr().String()
	ours.build(t, &counted, image)

	log := buildLog(t, on)
	sent := regexp.MustCompile(`sent 1 of \d+ layers to msb, ([\d.]+\w+)`).FindStringSubmatch(log)
	require.NotNil(t, sent, log)
	layer, err := units.FromHumanSize(sent[1])
	require.NoError(t, err)
	row(moved.Load() <= layer+1e6, "one file edited: moved %.2f MB, and the changed layer is %.2f MB (target: at most 1 MB more)",
		float64(moved.Load())/1e6, float64(layer)/1e6)
}

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func relay(client net.Conn, socket string, count io.Writer) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return // the apply fails
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, io.TeeReader(server, count)) }()
	_, _ = io.Copy(server, io.TeeReader(client, count))
}
