package cli

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

func forwardCommand() *cobra.Command {
	store := storeFlags{redial: true}
	cmd := &cobra.Command{
		Use:   "forward SANDBOX [HOST_PORT:]PORT...",
		Short: "Reach a guest's port on this machine's loopback, with no restart",
		Long: "Forward TCP ports of this machine's loopback to the guest's, until interrupted. The server in the guest may listen on\n" +
			"its own loopback alone. The forward goes on after a restart of the sandbox. A HOST_PORT of 0 takes any free port.",
		Example: "  forward dev 5173\n  forward dev 8080:3000 5432",
		Args:    cobra.MinimumNArgs(2),
	}
	store.addTo(cmd)
	cmd.RunE = store.run(func(cmd *cobra.Command, h *host.Host, args []string) error {
		var ports []microvm.Port
		for _, arg := range args[1:] {
			port, err := parseForward(arg)
			if err != nil {
				return usageError{err}
			}
			ports = append(ports, port)
		}
		all, ctx := errgroup.WithContext(cmd.Context())
		forwarder := &caller.Forwarder{Host: h, Sandbox: args[0]}
		if err := forwarder.Connect(ctx); err != nil {
			return fmt.Errorf("cannot reach the sandbox %q: %w", args[0], err)
		}
		for _, port := range ports {
			listeners, err := listenOnLoopback(port.Host)
			if err != nil {
				return fmt.Errorf("cannot listen on port %d (%w): choose another, as in %d:%d", port.Host, err, 10000+port.Guest%10000, port.Guest)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "http://%s -> %s:%d\n", listeners[0].Addr(), args[0], port.Guest)
			for _, listener := range listeners {
				all.Go(func() error {
					return forwarder.Serve(ctx, listener, port.Guest, func(err error) { warn(cmd, err.Error()) })
				})
			}
		}
		return all.Wait()
	})
	return cmd
}

func parseForward(arg string) (microvm.Port, error) {
	first, second, both := strings.Cut(arg, ":")
	if !both {
		second = first
	}
	hostPort, hostErr := strconv.ParseUint(first, 10, 16)
	guestPort, guestErr := strconv.ParseUint(second, 10, 16)
	if hostErr != nil || guestErr != nil || guestPort == 0 {
		return microvm.Port{}, fmt.Errorf("%q is not a port: give the guest's, as in 5173, or this machine's and the guest's, as in 8080:5173", arg)
	}
	return microvm.Port{Host: int(hostPort), Guest: int(guestPort)}, nil
}

// listenOnLoopback takes IPv6's address too where there is one, because a browser may try that first for localhost.
func listenOnLoopback(port int) ([]net.Listener, error) {
	first, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return nil, err
	}
	switch second, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv6loopback, Port: first.Addr().(*net.TCPAddr).Port}); {
	case err == nil:
		return []net.Listener{first, second}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, errors.Join(err, first.Close())
	}
	return []net.Listener{first}, nil
}
