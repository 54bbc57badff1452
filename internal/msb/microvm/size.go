package microvm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

// MiB is a size in msb's own unit.
type MiB int64

// ParseMiB reads a size such as 512M or 1.5GiB. As in msb, a bare number is mebibytes.
func ParseMiB(text string) (MiB, error) {
	spelt := text
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		spelt += "M"
	} else if strings.HasSuffix(text, "i") {
		spelt += "B" // Kubernetes writes 4Gi.
	}
	bytes, err := units.RAMInBytes(spelt)
	if err != nil || bytes <= 0 || bytes%units.MiB != 0 || bytes/units.MiB > math.MaxUint32 {
		return 0, fmt.Errorf("%q is not a size: give a whole number of mebibytes, as in 512M or 4G", text)
	}
	return MiB(bytes / units.MiB), nil
}

func (m MiB) String() string {
	if m > 0 && m%1024 == 0 {
		return fmt.Sprintf("%dG", m/1024)
	}
	return fmt.Sprintf("%dM", int64(m))
}
