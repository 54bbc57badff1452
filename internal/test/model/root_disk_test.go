package model_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// diskHeader is all that a simulated root disk holds. The rest of its file is a hole.
type diskHeader struct {
	// Work names the disk, and stands for what an agent has written on it.
	Work string
	// Image is the one whose files the disk may shadow.
	Image string
}

const headerBytes = 128

func isDisk(path string) bool { return slices.Contains([]string{".ext4", ".img"}, filepath.Ext(path)) }

func readHead(path string) []byte {
	file, head := must(os.Open(path)), make([]byte, headerBytes)
	must(file.Read(head))
	check(file.Close())
	return head
}

func readDisk(path string) diskHeader { return decode[diskHeader](bytes.TrimSpace(readHead(path))) }

func writeDisk(path string, header diskHeader) {
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600))
	must(fmt.Fprintf(file, "%-*s", headerBytes, encode(header)))
	check(file.Close())
}

func (s *store) rootDisk(c machineConfig) string {
	if path := c.Image.Oci.RootDisk.Path; path != "" {
		return path
	}
	return filepath.Join(s.dir("sandboxes", c.Name), "upper.ext4")
}

// work names the disk of our VM, or else the one that is kept. It is empty with neither.
func (w *world) work() string {
	if vm := w.machine(); vm != nil && !vm.Foreign && exists(w.msb.rootDisk(vm.Config)) {
		return readDisk(w.msb.rootDisk(vm.Config)).Work
	}
	if kept := must(filepath.Glob(w.records("disks", name, "root-*.img"))); len(kept) > 0 && exists(w.records("disks", name, "disk.json")) {
		return readDisk(kept[0]).Work
	}
	return ""
}

// requireWorkKept is the rule "kept work", after an operation that is no destroy.
func (w *world) requireWorkKept(op *operation) {
	if op.work == "" || op.work == w.work() {
		return
	}
	require.False(w.t, w.wanted.PreventRecreate, "kept work: the disk is gone despite prevent_recreate")
	require.Regexp(w.t, "root disk is lost, because|all of it is lost", w.planWarnings, "kept work: the disk is gone with no warning")
}

// checkDiskCall judges what a call would do to a root disk.
func (w *world) checkDiskCall(call invocation) {
	if call.command() == "exec" && slices.Contains(call.args, "prune") {
		require.False(w.t, w.wanted.PreventRecreate, "kept work: pruned despite prevent_recreate")
		require.Contains(w.t, w.planWarnings, "root disk is lost", "kept work: pruned with no warning")
	}
	if call.command() != "create" && call.command() != "start" {
		return
	}
	for other, vm := range w.msb.Machines {
		require.False(w.t, vm.Active != nil && !vm.Foreign && (other == name || strings.HasPrefix(other, name+"-disk-")), "kept work: a VM boots while %s has the disk", other)
	}
}
