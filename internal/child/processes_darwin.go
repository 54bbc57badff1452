package child

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB of sys/proc.h.
const zombie = 5

func processes() (all []process) {
	table, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, entry := range table {
		// ID 0 is the kernel here, and a whole process group to kill(2).
		if p := entry.Proc; p.P_stat != zombie && p.P_pid > 0 {
			all = append(all, process{identity{int(p.P_pid), strconv.FormatInt(p.P_starttime.Nano(), 10)}, int(entry.Eproc.Ppid), unix.ByteSliceToString(p.P_comm[:])})
		}
	}
	return all
}

// environment has the arguments too. It is empty for another user's process.
func environment(id int) []byte {
	variables, _ := unix.SysctlRaw("kern.procargs2", id)
	return variables
}
