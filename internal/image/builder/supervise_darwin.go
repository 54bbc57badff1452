package builder

import "syscall"

// diesWithParent is never reached on macOS, which cannot run buildkitd.
func diesWithParent() *syscall.SysProcAttr { return nil }
