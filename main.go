// Command terraform-provider-msb serves the Terraform provider. With arguments it is a command line.
package main

import (
	"fmt"
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/cli"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/daemon"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
)

func main() {
	// The monitor and a pod's first process live for weeks, and must stay small.
	if len(os.Args) < 2 || (os.Args[1] != daemon.Command && os.Args[1] != pod.Command) {
		paceHeap()
	}
	if len(os.Args) > 1 || os.Getenv("TF_PLUGIN_MAGIC_COOKIE") == "" {
		os.Exit(cli.Main(buildVersion(), os.Args[1:]))
	}
	provider.ExitWithTerraform()
	provider.QuietSDK()
	if err := provider.New(buildVersion(), host.Local()).Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
