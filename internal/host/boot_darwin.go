package host

import "golang.org/x/sys/unix"

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // Without it, a reboot counts as a crash.
	return id
}
