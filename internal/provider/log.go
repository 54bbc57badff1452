package provider

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// QuietSDK turns the SDK's trace off unless the user has asked for a log. Terraform would parse
// those hundreds of lines for each resource, and then drop them.
func QuietSDK() {
	if slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }) {
		return
	}
	for _, name := range []string{"TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_SDK_FRAMEWORK"} {
		_ = os.Setenv(name, "error") // the names are valid
	}
}

// withLog joins go-hclog, which the core packages log through, to Terraform's log.
func withLog(ctx context.Context) context.Context {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&terraformSink{ctx: ctx})
	return hclog.WithContext(ctx, logger)
}

// terraformSink holds a context because tflog finds the request's logger in it.
type terraformSink struct{ ctx context.Context }

func (s *terraformSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	fields := map[string]any{}
	for pair := range slices.Chunk(args, 2) {
		fields[fmt.Sprint(pair[0])] = fmt.Sprint(pair[len(pair)-1])
	}
	switch level {
	case hclog.Error:
		tflog.Error(s.ctx, message, fields)
	case hclog.Warn:
		tflog.Warn(s.ctx, message, fields)
	case hclog.Info:
		tflog.Info(s.ctx, message, fields)
	case hclog.Debug:
		tflog.Debug(s.ctx, message, fields)
	default:
		tflog.Trace(s.ctx, message, fields)
	}
}
