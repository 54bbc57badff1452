package msb

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// checkHypervisor says why this machine cannot boot a microVM, if that can be told without trying.
func checkHypervisor() error {
	if supported, err := unix.SysctlUint32("kern.hv_support"); err == nil && supported == 0 {
		return errors.New("this Mac has no hypervisor (kern.hv_support is 0), so msb cannot boot a sandbox. Use Apple silicon, outside a virtual machine")
	}
	return nil
}

// endsWithUs has no means on macOS, where msb ends with the caller's process group only.
func endsWithUs() *syscall.SysProcAttr { return nil }
