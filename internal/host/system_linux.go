package host

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, a reboot counts as a crash.
	return strings.TrimSpace(string(id))
}

// memoryBytes is zero if the kernel does not say.
func memoryBytes() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit)
}
