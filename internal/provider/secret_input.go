package provider

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/caller"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// secretInput is a decoded configuration.
type secretInput struct {
	use secret.Use
	// fromService are those of name and hosts that the configuration leaves out.
	fromService []string
	useKnown    bool
	source      secret.Source
	sourceKnown bool
	version     types.Int64
	// ignored means that ignore_changes hides value_wo from the plan.
	ignored bool
}

// readSecret takes only the write-only value from config, because that knows nothing of ignore_changes.
func (h *setup) readSecret(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, diags *diag.Diagnostics) secretInput {
	var written secret.Config
	var fromService []string
	for name, null := range (attributeValues{"name": types.StringNull(), "hosts": types.SetNull(types.StringType)}) {
		// Only the configuration tells a value that was given from one that an earlier service gave.
		if getAttribute[attr.Value](ctx, config, name, diags).IsNull() {
			fromService = append(fromService, name)
			attributeValues{name: null}.setIn(ctx, &plan.Raw, diags)
		}
	}
	doc := decodeConfig(plan.Raw, &written)
	use, problems := written.Use()
	// An unknown value reads as one that is left out, which must not count against another key.
	doc.Add(slices.DeleteFunc(problems, func(p strict.Problem) bool {
		isUnknown := func(name strict.Path) bool { return slices.Contains(doc.Unknown, name) }
		return ((isUnknown("service") || isUnknown("github_app")) && slices.Contains(fromService, string(p.Path))) ||
			(isUnknown("from_kubernetes") && p.Path == "refresh") ||
			(isUnknown("from_command") && p.Path == "command_timeout") || ((isUnknown("from_command") || isUnknown("from_file")) && p.Path == "refresh") ||
			((isUnknown("from_command") || isUnknown("from_file") || isUnknown("github_app")) && p.Path == "on_host")
	}))
	if slices.Contains(doc.Unknown, "name") {
		use.Name = ""
	}
	report(diags, invalidSecret, doc.Problems.Err())
	value := getAttribute[types.String](ctx, config, "value_wo", diags)
	from, err := source.Of(written, value.ValueString())
	report(diags, invalidSecret, err)
	in := secretInput{use: use, fromService: fromService, useKnown: true, source: from.KeptOn(h != nil && h.Far()), sourceKnown: !value.IsUnknown(), version: getAttribute[types.Int64](ctx, plan, "value_wo_version", diags)}
	in.ignored = value.IsNull() && written.FromEnv == nil && written.FromFile == nil && written.FromCommand == nil && written.GitHubApp == nil && written.FromKubernetes == nil
	if h != nil && h.IsCluster() && !value.IsNull() {
		diags.AddAttributeError(path.Root("value_wo"), invalidSecret, kubernetes.ErrWriteOnly.Error()+".")
	}
	for _, unknown := range doc.Unknown {
		switch unknown.Root() {
		case "from_kubernetes":
			in.sourceKnown, in.useKnown = false, false
		case "from_env", "from_file", "from_command", "command_timeout", "refresh", "github_app", "on_host":
			in.sourceKnown, in.useKnown = false, in.useKnown && !slices.Contains([]strict.Path{"github_app", "refresh", "on_host"}, unknown)
		default:
			in.useKnown = false
		}
	}
	return in
}

// file is the one on this machine that the value is read from, if there is such a file.
func (in secretInput) file(h *setup) string {
	if !in.source.OnHost {
		return in.source.Path()
	} else if in.source.Path() == "" || in.source.Kubernetes() != "" || (h != nil && h.Far()) {
		return ""
	}
	file, _ := hostfile.Absolute("", in.source.Path()) // It has been checked.
	return file
}

// seal keeps a host on another machine from naming another source for a secret than from.
func (h *setup) seal(revision secret.Revision, from secret.Source) secret.Revision {
	if h.Far() {
		return revision.Sealed(from)
	}
	return revision.Bare()
}

func (in secretInput) values(revision types.String) attributeValues {
	values := attributeValues{"revision": revision, "placeholder": types.StringUnknown(), "binding": types.ObjectUnknown(bindingType)}
	if in.use.Name != "" {
		values["placeholder"] = types.StringValue(microvm.Placeholder(in.use.Name))
	}
	given := attributeValues{"name": types.StringUnknown(), "hosts": types.SetUnknown(types.StringType)}
	if in.useKnown {
		binding := secret.Bind(in.use, "")
		var hosts []attr.Value
		for _, host := range binding.Hosts {
			hosts = append(hosts, types.StringValue(host))
		}
		given = attributeValues{"name": types.StringValue(binding.Name), "hosts": types.SetValueMust(types.StringType, hosts)}
		values["binding"] = types.ObjectValueMust(bindingType, map[string]attr.Value{
			"name": types.StringValue(binding.Name), "hosts": types.ListValueMust(types.StringType, hosts),
			"options": types.StringValue(binding.Options), "revision": revision,
		})
	}
	for _, name := range in.fromService {
		values[name] = given[name]
	}
	return values
}

// pinned reports whether value_wo_version says to keep the stored value.
func (in secretInput) pinned(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) bool {
	return !state.Raw.IsNull() && !in.version.IsNull() && in.version.Equal(getAttribute[types.Int64](ctx, state, "value_wo_version", diags))
}

// readValue is caller.ReadSecret. Many can read a cluster's objects, so the digest that goes there is one
// that nobody could test a guess against without the pepper, which only the state has.
func (h *setup) readValue(ctx context.Context, from secret.Source, pepper string) (host.Reading, error) {
	read, err := caller.ReadSecret(ctx, from)
	if h != nil && h.IsCluster() && read.Value != "" {
		mac := hmac.New(sha256.New, []byte(pepper))
		mac.Write([]byte(read.Value))
		read.Value = hex.EncodeToString(mac.Sum(nil))
	}
	return read, err
}
