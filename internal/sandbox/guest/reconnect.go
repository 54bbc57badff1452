package guest

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// reconnectTimeout is short, because the new value is in place whether or not the guest answers.
const reconnectTimeout = 10 * time.Second

// A shell cannot close another process's socket, and every apt-based image has perl.
//
//go:embed reconnect.pl
var reconnectScript string

// Reconnect follows a rotation, because msb gives a connection the values that it had when that was opened. It
// returns at once, and the guest's idle connections end within about patience.
func (g Guest) Reconnect(ctx context.Context, patience time.Duration) {
	seconds := strconv.Itoa(max(int(patience.Seconds()), 1))
	args := []string{"/bin/sh", "-c", `setsid -w perl -e "$@" </dev/null >/dev/null 2>&1`, "reconnect", reconnectScript, seconds}
	_, _ = g.run(ctx, msb.GuestCommand{Sandbox: g.Name, User: "root", Workdir: "/", Args: args}, reconnectTimeout)
}
