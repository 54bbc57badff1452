package host

import "golang.org/x/sys/unix"

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // Without it, a reboot counts as a crash.
	return id
}

// memoryBytes is zero if the kernel does not say.
func memoryBytes() int64 {
	memory, _ := unix.SysctlUint64("hw.memsize")
	return int64(memory)
}
