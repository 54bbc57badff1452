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

// ProcessesWith lists the processes whose environment has the entry NAME=VALUE. A test finds
// what it started, at any depth, by an entry that nothing else has.
func ProcessesWith(entry string) []Process {
	var found []Process
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		// Either is empty for a process that has ended.
		env, _ := os.ReadFile(dir + "/environ")
		if !slices.Contains(strings.Split(string(env), "\x00"), entry) {
			continue
		}
		if args, _ := os.ReadFile(dir + "/cmdline"); len(args) > 0 {
			id, _ := strconv.Atoi(filepath.Base(dir))
			found = append(found, Process{id, strings.Split(strings.TrimSuffix(string(args), "\x00"), "\x00")})
		}
	}
	return found
}
