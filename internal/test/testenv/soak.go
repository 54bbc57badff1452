package testenv

import "os"

const soakVariable = "MSB_SOAK"

// Soak reports whether this is the long run, `make soak`.
func Soak() bool { return os.Getenv(soakVariable) == "1" }

// Rounds is quick, or long in the long run.
func Rounds(quick, long int) int {
	if Soak() {
		return long
	}
	return quick
}
