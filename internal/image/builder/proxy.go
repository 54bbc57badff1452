package builder

import (
	"context"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

// proxyAdvice is for a step that failed with this output. It is empty unless a proxy on loopback may be the cause.
func (b *Builder) proxyAdvice(ctx context.Context, output []string) string {
	variable, host := outbound.LoopbackProxy()
	// A buildkitd in a container calls that container's network the host's, so the output counts too.
	if variable == "" || (b.sharesOurNetwork(ctx) && !strings.Contains(strings.Join(output, " "), host)) {
		return ""
	}
	return fmt.Sprintf("%s names a proxy at %s. On a builder with a network of its own, as Docker's is, that address is the step itself. "+
		"If the step could not reach the proxy, have the proxy listen on an address of this machine that the builder can reach, such as the one in your local network, and put that in %[1]s. "+
		"Or, on Linux, set BUILDKIT_HOST=private, whose steps share this machine's network.", variable, host)
}

func (b *Builder) sharesOurNetwork(ctx context.Context) bool {
	if !strings.HasPrefix(b.Address, "unix://") {
		return false
	}
	if b.docker != nil {
		return b.docker.noBridge
	}
	workers, err := b.client.ListWorkers(ctx)
	return err == nil && len(workers) > 0 && workers[0].Labels["org.mobyproject.buildkit.worker.network"] == "host"
}
