package recipe

import (
	"slices"
	"strconv"
	"strings"
)

// Clock is a directory that every Debian has and nothing uses. Its time is that of the user's last command.
const Clock = "/var/opt"

// Command is one of the user's: a run step, or a Dockerfile's RUN.
type Command struct {
	Args []string
	// User is empty to stay the one that the command starts as, which must else be root.
	User, Dir string
	// Number counts the user's commands in its root, and Caches are the targets of its cache mounts.
	Number int
	Caches []string
}

// Settled is a command line that runs c, and then gives what it wrote a time that is the same in every build.
// It needs SettleMount.
func (c Command) Settled() []string {
	outputs := slices.DeleteFunc(slices.Clone(c.Caches), func(dir string) bool { return !HoldsOutputs(dir) })
	if c.User == "root" {
		c.User = ""
	}
	return append([]string{"/bin/sh", scratchDir + "/step/step.sh", strconv.Itoa(Epoch), strconv.Itoa(c.Number), c.User, c.Dir, strings.Join(outputs, "\n")}, c.Args...)
}

// SettleMount has the scripts of Command.Settled.
func SettleMount() Mount { return folderMount("build/step", "step", "step.sh", "times.pl") }
