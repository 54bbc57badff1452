package provider

import (
	"os"
	"time"
)

// ExitWithTerraform ends this process soon after its parent is gone. A Terraform that is killed
// cannot stop its providers, and they would wait for it for ever.
func ExitWithTerraform() {
	// The lost connection cancels whatever was under way, and this lets it tidy up.
	const grace = 2 * time.Second
	parent := os.Getppid()
	go func() {
		for os.Getppid() == parent {
			time.Sleep(250 * time.Millisecond)
		}
		time.Sleep(grace)
		os.Exit(1)
	}()
}
