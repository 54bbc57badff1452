package scaffold

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// ThisMachine has no memory if the kernel does not say.
func ThisMachine() Machine {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return Machine{runtime.NumCPU(), int64(info.Totalram) * int64(info.Unit)}
}
