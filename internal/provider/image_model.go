package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

type imageModel struct {
	Name          types.String   `tfsdk:"name"`
	SpecFile      types.String   `tfsdk:"spec_file"`
	Context       types.String   `tfsdk:"context"`
	FollowBaseTag types.Bool     `tfsdk:"follow_base_tag"`
	Aliases       types.Set      `tfsdk:"aliases"`
	KeepOnDestroy types.Bool     `tfsdk:"keep_on_destroy"`
	SecretsWO     types.Map      `tfsdk:"build_secrets_wo"`
	Timeouts      timeouts.Value `tfsdk:"timeouts"`
	imageSpecModel
	imageDeliveryModel
	imageResults
}

// imageDeliveryModel is to spec.Delivery what imageSpecModel is to spec.Image.
type imageDeliveryModel struct {
	Register  types.Bool    `tfsdk:"register"`
	Push      types.Dynamic `tfsdk:"push"`
	PullFrom  types.String  `tfsdk:"pull_from"`
	CacheFrom types.List    `tfsdk:"cache_from"`
	CacheTo   types.List    `tfsdk:"cache_to"`
}

func (m imageDeliveryModel) registers() bool { return !m.Register.Equal(types.BoolValue(false)) }

// imageSpecModel only carries the spec's attributes from plan to state. decodeConfig reads them.
type imageSpecModel struct {
	Base         types.String  `tfsdk:"base"`
	Dockerfile   types.Dynamic `tfsdk:"dockerfile"`
	Contexts     types.Map     `tfsdk:"contexts"`
	Platform     types.String  `tfsdk:"platform"`
	LockFile     types.String  `tfsdk:"lock_file"`
	Packages     types.List    `tfsdk:"packages"`
	Apt          types.Dynamic `tfsdk:"apt"`
	Tools        types.Dynamic `tfsdk:"tools"`
	NPMGlobal    types.List    `tfsdk:"npm_global"`
	OpenCode     types.Dynamic `tfsdk:"opencode"`
	Prebake      types.Dynamic `tfsdk:"prebake"`
	NPM          types.Dynamic `tfsdk:"npm"`
	PyPI         types.Dynamic `tfsdk:"pypi"`
	Go           types.Dynamic `tfsdk:"go"`
	BuildSecrets types.Dynamic `tfsdk:"build_secrets"`
	Steps        types.Dynamic `tfsdk:"steps"`
	Checks       types.List    `tfsdk:"checks"`
	Env          types.Map     `tfsdk:"env"`
	Labels       types.Map     `tfsdk:"labels"`
	Workdir      types.String  `tfsdk:"workdir"`
	Sudo         types.Bool    `tfsdk:"sudo"`
	Triggers     types.Map     `tfsdk:"triggers"`
}

type imageResults struct {
	Reference  types.String `tfsdk:"reference"`
	Digest     types.String `tfsdk:"digest"`
	SourceHash types.String `tfsdk:"source_hash"`
	BaseName   types.String `tfsdk:"base_name"`
	BaseDigest types.String `tfsdk:"base_digest"`
	Inputs     types.Map    `tfsdk:"inputs"`
	BuildLog   types.String `tfsdk:"build_log"`
	Owner      types.String `tfsdk:"owner"`
	Holder     types.String `tfsdk:"holder"`
	RepoTag    types.String `tfsdk:"repo_tag"`
	RepoDigest types.String `tfsdk:"repo_digest"`

	RebuildReason types.String `tfsdk:"rebuild_reason"`
	Pulled        types.Bool   `tfsdk:"pulled"`
}

// delivered is the digest of the image that pulled is about: msb's, or else the registry's.
func (m imageModel) delivered() types.String {
	if m.registers() {
		return m.Digest
	}
	return m.RepoDigest
}

// aliases leaves out those that are not known yet.
func (m imageModel) aliases() []string {
	var known []string
	for _, element := range m.Aliases.Elements() {
		if alias, ok := element.(types.String); ok && !alias.IsUnknown() && !alias.IsNull() {
			known = append(known, alias.ValueString())
		}
	}
	return known
}

// getter is a configuration, a plan or a state.
type getter interface {
	Get(ctx context.Context, target any) diag.Diagnostics
}

// readImage is nil for an image that does not exist yet or any more.
func readImage(ctx context.Context, from getter, raw tftypes.Value, diags *diag.Diagnostics) *imageModel {
	if raw.IsNull() {
		return nil
	}
	var model imageModel
	diags.Append(from.Get(ctx, &model)...)
	return &model
}

// imageState is empty wherever the model is null or unknown.
func (m *imageModel) imageState() image.State {
	state := image.State{
		Name: m.Name.ValueString(), Reference: m.Reference.ValueString(), SourceHash: m.SourceHash.ValueString(),
		BaseName: m.BaseName.ValueString(), BaseDigest: digest.Digest(m.BaseDigest.ValueString()),
		Registers: !m.Reference.IsNull() && m.registers(), Digest: m.Digest.ValueString(), Aliases: m.aliases(),
		RepoTag: m.RepoTag.ValueString(), RepoDigest: m.RepoDigest.ValueString(),
	}
	if !m.Inputs.IsNull() {
		state.Inputs = hash.Inputs{}
	}
	for key, element := range m.Inputs.Elements() {
		if text, ok := element.(types.String); ok {
			state.Inputs[key] = text.ValueString()
		}
	}
	return state
}

// setNext puts a planned state into the model.
func (m *imageModel) setNext(ctx context.Context, next image.State, diags *diag.Diagnostics) {
	result := func(wanted bool, value string) types.String {
		switch {
		case !wanted:
			return types.StringNull()
		case value == "":
			return types.StringUnknown()
		}
		return types.StringValue(value)
	}
	m.Reference, m.SourceHash = types.StringValue(next.Reference), types.StringValue(next.SourceHash)
	m.BaseName, m.BaseDigest = types.StringValue(next.BaseName), types.StringValue(next.BaseDigest.String())
	m.Digest = result(next.Registers, next.Digest)
	m.RepoTag, m.RepoDigest = result(next.RepoTag != "", next.RepoTag), result(next.RepoTag != "", next.RepoDigest)
	var problems diag.Diagnostics
	m.Inputs, problems = types.MapValueFrom(ctx, types.StringType, next.Inputs)
	diags.Append(problems...)
}
