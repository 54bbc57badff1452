package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// limit bounds an operation by its entry in the timeouts block, and joins it to Terraform's log.
func limit(ctx context.Context, operation string, configured func(context.Context, time.Duration) (time.Duration, diag.Diagnostics),
	fallback time.Duration, diags *diag.Diagnostics,
) (context.Context, context.CancelFunc) {
	timeout, problems := configured(ctx, fallback)
	diags.Append(problems...)
	return context.WithTimeoutCause(withLog(ctx), timeout, fmt.Errorf("it took longer than %s: raise %s in the timeouts block", timeout, operation))
}

func timeoutsIn(ctx context.Context, source attributeSource, diags *diag.Diagnostics) timeouts.Value {
	return getAttribute[timeouts.Value](ctx, source, "timeouts", diags)
}
