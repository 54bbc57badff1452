package provider

import (
	"context"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

type egressAllowsFunction struct{}

func (egressAllowsFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "egress_allows"
}

func (egressAllowsFunction) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "Whether a policy lets a sandbox connect to a host",
		MarkdownDescription: "Answers as msb would for a TCP connection. It resolves nothing: a name is taken to have a public address, " +
			"or a private one if it is in `internal_hosts`, and rules for addresses and CIDRs apply only when `host` is an address. " +
			"In strict mode a name opens no port of SSH, mail or a well-known database, and true for any other port means that HTTP gets through.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "policy", MarkdownDescription: "An `msb_egress_policy`'s `policy`, or an `msb_sandbox`'s `effective_policy`."},
			function.StringParameter{Name: "host", MarkdownDescription: "A host name or an address."},
			function.Int64Parameter{Name: "port", MarkdownDescription: "The TCP port."},
		},
		Return: function.BoolReturn{},
	}
}

func (egressAllowsFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var text, host string
	var port int64
	if resp.Error = req.Arguments.Get(ctx, &text, &host, &port); resp.Error != nil {
		return
	}
	policy, err := egress.Decode(text)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, "it "+err.Error())
		return
	}
	allowed, err := policy.Allows(host, port)
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, allowed)
}

type sessionConfigFunction struct{}

func (sessionConfigFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "session_config"
}

func (sessionConfigFunction) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary: "The SESSION_CONFIG JSON for an agent's runtime",
		MarkdownDescription: "Builds the same JSON as an `msb_sandbox`'s `session`, for a sandbox of any other backend. An unknown or missing field is an error. " +
			"A function cannot warn, so unlike `session` it says nothing of a value that looks like a credential, or that the runtime would refuse or misread.",
		Parameters: []function.Parameter{
			function.DynamicParameter{Name: "session", MarkdownDescription: "An object with these keys:" + strict.Markdown(reflect.TypeFor[session.Config]())},
		},
		Return: function.StringReturn{},
	}
}

func (sessionConfigFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var argument types.Dynamic
	if resp.Error = req.Arguments.Get(ctx, &argument); resp.Error != nil {
		return
	}
	value, err := argument.ToTerraformValue(ctx)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	var config session.Config
	doc := strict.Decode("", nodeOf(value), &config)
	text, problems := config.JSON("")
	if doc.Add(problems); len(doc.Problems) > 0 {
		resp.Error = function.NewArgumentFuncError(0, doc.Problems.Error())
		return
	}
	result := types.StringValue(text)
	if len(doc.Unknown) > 0 {
		result = types.StringUnknown()
	}
	resp.Error = resp.Result.Set(ctx, result)
}
