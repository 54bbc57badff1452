package host

import (
	"os"
	"strings"
)

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, a reboot counts as a crash.
	return strings.TrimSpace(string(id))
}
