package msb

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const kvmDevice = "/dev/kvm"

// checkHypervisor says why this machine cannot boot a microVM, if that can be told without trying.
func checkHypervisor() error {
	if info, err := os.Stat(kvmDevice); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return errors.New("this machine has no KVM (" + kvmDevice + "), so msb cannot boot a sandbox. " +
			"Turn on virtualization in the firmware, or nested virtualization for a cloud machine, or give the container the device")
	}
	if err := unix.Access(kvmDevice, unix.R_OK|unix.W_OK); err != nil {
		return fmt.Errorf("this user may not use KVM (%s: %w). Run `sudo usermod -aG kvm $USER`, and log in again", kvmDevice, err)
	}
	return nil
}

// endsWithUs keeps a guest's program from outliving a caller that was killed.
func endsWithUs() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
