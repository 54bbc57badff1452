package builder

import "syscall"

// diesWithParent keeps a killed supervisor from leaving a daemon that nobody would stop.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
