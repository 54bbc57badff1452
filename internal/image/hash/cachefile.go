package hash

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// A cache file is a header that names its format, a body, and a checksum of the body. It can be
// tens of megabytes and is read by every plan, so it is not a JSON record.

// readCacheFile finds nothing in a file that is damaged or of another format.
func readCacheFile(path, header string) (body []byte, found bool) {
	data, _ := os.ReadFile(path)
	data, ours := bytes.CutPrefix(data, []byte(header))
	end := len(data) - crc32.Size
	if !ours || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, false
	}
	return data[:end], true
}

func writeCacheFile(path, header string, body []byte) error {
	sum := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
	return hostfile.WriteFrom(path, io.MultiReader(strings.NewReader(header), bytes.NewReader(body), bytes.NewReader(sum)), 0o600)
}
