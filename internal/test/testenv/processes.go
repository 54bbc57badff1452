package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Process is a running program.
type Process struct {
	ID   int
	Args []string
}

// Program is the name of its file.
func (p Process) Program() string { return filepath.Base(p.Args[0]) }

// IsVM reports whether it is a microVM of msb's.
func (p Process) IsVM() bool {
	return len(p.Args) > 1 && (p.Args[1] == "sandbox" || p.Args[1] == "machine")
}

// IsMonitor also holds for the shell that starts a monitor again after a kill.
func (p Process) IsMonitor() bool { return slices.Contains(p.Args, "monitor") }

// Monitors lists the processes of a store's monitor.
func Monitors(home string) []Process {
	return processes(func(p Process, _ []string) bool { return p.IsMonitor() && slices.Contains(p.Args, "--msb-home="+home) })
}

// ProcessesWith lists the processes whose environment has the entry NAME=VALUE. A test finds
// what it started, at any depth, by an entry that nothing else has.
func ProcessesWith(entry string) []Process {
	return processes(func(_ Process, env []string) bool { return slices.Contains(env, entry) })
}

func processes(wanted func(p Process, env []string) bool) (found []Process) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// Either is empty for a process that has ended.
		env, _ := os.ReadFile(dir + "/environ")
		args, _ := os.ReadFile(dir + "/cmdline")
		id, _ := strconv.Atoi(filepath.Base(dir))
		if p := (Process{id, strings.Split(strings.TrimSuffix(string(args), "\x00"), "\x00")}); len(args) > 0 && wanted(p, strings.Split(string(env), "\x00")) {
			found = append(found, p)
		}
	}
	return found
}
