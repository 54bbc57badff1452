package scaffold

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// ThisMachine has no memory if the kernel does not say.
func ThisMachine() Machine {
	memory, _ := unix.SysctlUint64("hw.memsize")
	return Machine{runtime.NumCPU(), int64(memory)}
}
