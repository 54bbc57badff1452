package child

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// orphansCommand is the hidden command, `COMMAND ORDERS ID`, with which this program ends what a killed run of it left.
const orphansCommand = "end-orphans"

// watchScript reads the program's ID, and then waits for the end of its input. A shell starts much
// faster than this program, which is needed only after a kill.
const watchScript = `read -r id; read -r _; exec "$@" "$id"`

// The command is here and not in the command line, because the program of a test must know it too.
func init() {
	if len(os.Args) != 4 || os.Args[1] != orphansCommand {
		return
	}
	var given orders
	if json.Unmarshal([]byte(os.Args[2]), &given) != nil {
		os.Exit(2)
	}
	root, _ := strconv.Atoi(os.Args[3]) // without it, the mark finds the program
	newFamily(given.Mark, root).end(given.Linger, given.Ending)
	os.Exit(0)
}

// orders tell a watchdog which processes to end, and how.
type orders struct {
	Mark string
	Ending
}

// watchdog outlives a kill of this process, which closes its input. Linux's signal at a parent's death
// would reach no grandchild, would ignore Ending.Shield, and does not exist on macOS.
type watchdog struct {
	cmd   *exec.Cmd
	input io.Writer
}

func startWatchdog(given orders) (*watchdog, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(given) // plain data always encodes
	w := &watchdog{cmd: exec.Command("/bin/sh", "-c", watchScript, "watchdog", self, orphansCommand, string(encoded))}
	// In a group of its own, the watchdog survives Ctrl-C and a CI job's kill of our group.
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if w.input, err = w.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return w, hostfile.WithLocks(func(locks []*os.File) error {
		w.cmd.ExtraFiles = locks
		return w.cmd.Start()
	})
}

func (w *watchdog) watch(id int) { _, _ = fmt.Fprintln(w.input, id) }

func (w *watchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}
