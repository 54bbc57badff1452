// Command frontend is the only file of the frontend image.
package main

import (
	"fmt"
	"os"

	"github.com/moby/buildkit/frontend/gateway/grpcclient"
	"github.com/moby/buildkit/util/appcontext"
	_ "github.com/moby/buildkit/util/grpcutil/encoding/proto" // the codec that BuildKit's messages need

	"github.com/msb-terraform/terraform-provider-msb/internal/image/frontend"
)

func main() {
	var err error
	var status int
	switch {
	case len(os.Args) == 2 && os.Args[1] == frontend.StageCommand:
		err = frontend.Stage(appcontext.Context(), "/")
	case len(os.Args) > 2 && os.Args[1] == frontend.SecretsCommand:
		status, err = frontend.WithSecrets(os.Args[2:], os.Stdout, os.Stderr)
	default:
		err = grpcclient.RunFromEnvironment(appcontext.Context(), frontend.Build)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(status)
}
