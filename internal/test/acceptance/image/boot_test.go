package image_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// largeLayer writes 3 GB, a checksum of samples from all through it, and hard links on both sides.
// The emulated host is too slow to read every byte.
const largeLayer = `{ run = <<-SCRIPT
	mkdir /large && cd /large
	seq 1000 >a && ln a z
	head -c 3000M /dev/urandom >data
	echo 'for at in 0 1023 2047 2048 2999; do dd if=/large/data bs=1M skip=$at count=1 status=none; done | cat - /large/a /large/z | sha256sum' >sample
	sh sample >sum
	SCRIPT
}`

func TestMicroVMsBootTheImage(t *testing.T) {
	t.Parallel()
	type built struct {
		Store     testenv.Msb
		Reference string
	}
	testenv.OnVMHost(t, func() (images []built) {
		for i, version := range testenv.MsbVersions {
			m := newModuleOn(t, testenv.NewMsb(t, version))
			large := ""
			if i == 0 {
				large = largeLayer
			}
			m.image(`packages = ["jq"]`+"\n"+`steps = [{ copy = "hello.txt", to = "/app/" }, %s]`, large)
			m.Write("hello.txt", "hello\n")
			m.Apply()
			images = append(images, built{m.Store, m.Output("reference")})
		}
		return images
	}, func(t *testing.T, images []built) {
		for i, image := range images {
			t.Run(filepath.Base(filepath.Dir(filepath.Dir(image.Store.Binary))), func(t *testing.T) {
				image.Store.Run(t, "create", "--quiet", "--name", "guest", "--pull", "never", "--no-net", image.Reference)
				defer image.Store.Run(t, "stop", "--quiet", "guest")
				guest := func(script string) string {
					return image.Store.Run(t, "exec", "--quiet", "guest", "--", "sh", "-ec", script)
				}
				require.Equal(t, "1000:1000 /home/agent /workspace\n0\n3\nhello\n",
					guest(`echo "$(id -u):$(id -g) $HOME $PWD"; sudo -n id -u; jq -n 1+2; cat /app/hello.txt; touch writable`))
				if i == 0 {
					require.Equal(t, guest("cat /large/sum"), guest("sh /large/sample"))
					require.Equal(t, "linked\n", guest("test /large/a -ef /large/z && echo linked"))
				}
			})
		}
	})
}
