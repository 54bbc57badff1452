package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/resourcevalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source"
)

const invalidSecret = "Invalid secret"

var bindingType = map[string]attr.Type{
	"name": types.StringType, "hosts": types.ListType{ElemType: types.StringType}, "options": types.StringType, "revision": types.StringType,
}

type secretResource struct{ hostResource }

func (r *secretResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_secret"
}

func (r *secretResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := attributesOf[secret.Config]()
	hosts := asTextSet(attributes["hosts"])
	hosts.Computed = true
	attributes["hosts"], attributes["passthrough_hosts"] = hosts, asTextSet(attributes["passthrough_hosts"])
	attributes["name"] = schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: attributes["name"].GetMarkdownDescription()}
	attributes["service"] = schema.StringAttribute{
		Optional: true, MarkdownDescription: attributes["service"].GetMarkdownDescription() + " They are `" + strings.Join(secret.ServiceNames(), "`, `") + "`.",
	}
	attributes["value_wo"] = schema.StringAttribute{
		Optional: true, Sensitive: true, WriteOnly: true,
		MarkdownDescription: "The value. It is in no state, and in no plan if it comes from an ephemeral variable or resource. msb needs it at each boot, so until the " +
			"secret is destroyed it is kept, unencrypted, in `terraform/secrets` in msb's home, where only this user and root can read it.",
	}
	attributes["value_wo_version"] = schema.Int64Attribute{
		Optional:            true,
		MarkdownDescription: "When set, `value_wo` is taken only when this number changes. Use it for a value that differs on every run.",
	}
	attributes["revision"] = computedText("Changes when an apply gives the secret another value, and not at a renewal. It is random, and says nothing about the value.")
	attributes["store"] = fixedText(storeDoc)
	attributes["placeholder"] = computedText("What the guest sees in place of the value. Use it wherever a guest's configuration needs the credential.")
	attributes["binding"] = schema.SingleNestedAttribute{
		Computed: true, MarkdownDescription: "What to put in a sandbox's `secrets`. It will never have other keys, so a module can declare its type.",
		Attributes: map[string]schema.Attribute{
			"name":     computedText("The secret's `name`."),
			"hosts":    schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Its `hosts`, normalised and sorted."},
			"options":  computedText("Its other settings, as versioned JSON."),
			"revision": computedText("Its `revision`."),
		},
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A credential that a sandbox can use and cannot read. The guest holds a placeholder, and msb puts the value in its place in " +
			"HTTPS requests to `hosts`. Set exactly one of `from_env`, `from_file`, `from_command`, `from_kubernetes`, `github_app` and `value_wo`.",
		Attributes: attributes,
	}
}

func (r *secretResource) ConfigValidators(context.Context) []resource.ConfigValidator {
	return []resource.ConfigValidator{
		resourcevalidator.ExactlyOneOf(path.MatchRoot("from_env"), path.MatchRoot("from_file"), path.MatchRoot("from_command"), path.MatchRoot("from_kubernetes"), path.MatchRoot("github_app"), path.MatchRoot("value_wo")),
		resourcevalidator.Conflicting(path.MatchRoot("value_wo_version"), path.MatchRoot("github_app")),
		resourcevalidator.Conflicting(path.MatchRoot("value_wo_version"), path.MatchRoot("from_kubernetes")),
		resourcevalidator.Conflicting(path.MatchRoot("value_wo_version"), path.MatchRoot("from_env")),
		resourcevalidator.Conflicting(path.MatchRoot("value_wo_version"), path.MatchRoot("from_file")),
		resourcevalidator.Conflicting(path.MatchRoot("value_wo_version"), path.MatchRoot("from_command")),
	}
}

func revisionIn(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) secret.Revision {
	if state.Raw.IsNull() {
		return ""
	}
	return secret.Revision(getText(ctx, state, "revision", diags))
}

func (r *secretResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if in := r.host.readSecret(ctx, tfsdk.Plan(req.Config), req.Config, &resp.Diagnostics); in.file(r.host) != "" {
		declared.Note(in.file(r.host), strings.TrimSpace("secret "+in.use.Name))
	}
}

func (r *secretResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	diags := &resp.Diagnostics
	if req.Plan.Raw.IsNull() {
		return
	}
	in, previous := r.host.readSecret(ctx, req.Plan, req.Config, diags), revisionIn(ctx, req.State, diags)
	if diags.HasError() {
		return
	}
	// An image finds the file of a secret that is applied in the host's records.
	for _, attribute := range []string{"from_file", "github_app"} {
		given := !getAttribute[attr.Value](ctx, req.Plan, attribute, diags).IsNull()
		if given && in.file(r.host) != "" && r.host != nil && (previous == "" || !sameArguments(req.Plan.Raw, req.State.Raw, attribute)) {
			if err := r.host.builds.KeepOut(in.file(r.host), in.use.Name); err != nil {
				diags.AddAttributeError(path.Root(attribute), invalidSecret, err.Error())
			}
		}
	}
	keep := in.pinned(ctx, req.State, diags) || (previous != "" && in.ignored && in.sourceKnown)
	if previous != "" && r.host != nil {
		_, _ = r.host.Secrets.Observe(ctx, previous) // A plan with no refresh must confirm the secret too. Preview reports a damaged record.
		keep = keep || r.host.elsewhere(ctx, locate(ctx, claim.Secret, req.State, diags), diags) != nil || diags.HasError()
	}
	if !keep && in.sourceKnown {
		changed, err := r.compare(ctx, previous, in.source, loadPrivate(ctx, req.Private).Pepper)
		switch unavailable := errors.Is(err, source.ErrUnavailable); {
		case unavailable && previous == "":
			diags.AddWarning("Cannot read the secret "+in.use.Name, fmt.Sprintf("The apply will fail unless it can read the value. At present %v.", err))
		case unavailable:
			diags.AddWarning("Cannot read the secret "+in.use.Name, fmt.Sprintf("This plan assumes that it has not changed, and an apply that needs it must be able to read it. At present %v.", err))
		default:
			report(diags, invalidSecret, err)
		}
		// Any update reads the value again, which may have changed by then.
		in.values(types.StringUnknown()).setIn(ctx, &resp.Plan.Raw, diags)
		keep = !changed && sameConfiguration(resp.Plan.Raw, req.State.Raw, "revision", "placeholder", "binding")
	}
	revision := types.StringUnknown()
	if keep {
		revision = types.StringValue(string(previous))
	}
	in.values(revision).setIn(ctx, &resp.Plan.Raw, diags)
}

// compare reports whether a source differs from what the host has on record.
func (r *secretResource) compare(ctx context.Context, previous secret.Revision, from secret.Source, pepper string) (changed bool, err error) {
	onRecord := previous != "" && r.host != nil
	resealed := onRecord && r.host.seal(previous, from) != previous
	// Another value of a source that renews is no change, so a plan need not mint one.
	if onRecord && from.Renews() {
		if changed, err := r.host.Secrets.Preview(ctx, previous, host.Reading{Source: from}); !changed {
			return resealed, err
		}
	}
	read, err := r.host.readValue(ctx, from, pepper)
	if !onRecord {
		return true, err
	}
	changed, unreadable := r.host.Secrets.Preview(ctx, previous, read)
	return changed || resealed, cmp.Or(unreadable, err)
}

func (r *secretResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.save(ctx, req.Config, req.Plan, &resp.State, r.pepper(ctx, private{}, resp.Private, &resp.Diagnostics), &resp.Diagnostics)
}

func (r *secretResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.save(ctx, req.Config, req.Plan, &resp.State, r.pepper(ctx, loadPrivate(ctx, req.Private), resp.Private, &resp.Diagnostics), &resp.Diagnostics)
}

// pepper gives the secret one if it needs one. A state that has lost it rotates the secret once.
func (r *secretResource) pepper(ctx context.Context, kept private, to privateState, diags *diag.Diagnostics) string {
	if kept.Pepper == "" && r.host != nil && r.host.IsCluster() {
		kept.Pepper = rand.Text()
		kept.save(ctx, to, diags)
	}
	return kept.Pepper
}

// save replaces state, which holds the prior state or null.
func (r *secretResource) save(ctx context.Context, config tfsdk.Config, plan tfsdk.Plan, state *tfsdk.State, pepper string, diags *diag.Diagnostics) {
	in, revision := r.host.readSecret(ctx, plan, config, diags), revisionIn(ctx, *state, diags)
	if r.host.missing(diags) || (revision != "" && !r.host.changeable(ctx, locate(ctx, claim.Secret, state, diags), diags)) {
		return
	}
	store := r.host.plannedStore(ctx, plan, diags)
	var err error
	if !diags.HasError() && (revision == "" || (getText(ctx, plan, "revision", diags) == "" && !in.pinned(ctx, *state, diags))) {
		request := host.SecretRequest{Name: in.use.Name, Owner: r.host.owner, Previous: revision, Renew: !in.version.IsNull()}
		// The host keeps a secret whose value is out of reach for now, as long as its source is the same.
		if request.Reading, err = r.host.readValue(ctx, in.source, pepper); err == nil || (revision != "" && errors.Is(err, source.ErrUnavailable)) {
			revision, err = r.host.Secrets.Apply(ctx, request)
			revision = r.host.seal(revision, in.source)
		}
	}
	if report(diags, "Cannot save the secret "+in.use.Name, err); diags.HasError() {
		return
	}
	state.Raw = plan.Raw
	values := in.values(types.StringValue(string(revision)))
	values["store"] = store
	values.setIn(ctx, &state.Raw, diags)
}

func (r *secretResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	diags := &resp.Diagnostics
	object, revision := locate(ctx, claim.Secret, req.State, diags), revisionIn(ctx, req.State, diags)
	if r.host == nil || !r.host.readable(ctx, object, &resp.State, diags) {
		return
	}
	current, err := r.host.Secrets.Observe(ctx, revision)
	switch {
	case err != nil:
		report(&resp.Diagnostics, "Cannot read the secret's record", err)
	case current == "":
		resp.State.RemoveResource(ctx)
	default:
		r.host.relocate(ctx, &resp.State, diags)
		// An apply that was cut short may have saved a revision that the state lacks.
		for _, at := range []path.Path{path.Root("revision"), path.Root("binding").AtName("revision")} {
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, at, string(revision.Following(current)))...)
		}
	}
}

func (r *secretResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	diags := &resp.Diagnostics
	if r.host.missing(diags) || !r.host.changeable(ctx, locate(ctx, claim.Secret, req.State, diags), diags) {
		return
	}
	name := getText(ctx, req.State, "name", diags)
	users, err := r.host.Secrets.Remove(ctx, revisionIn(ctx, req.State, diags))
	report(diags, "Cannot remove the secret "+name, err)
	if err == nil && len(users) > 0 {
		diags.AddWarning("The secret "+name+" is still in use",
			fmt.Sprintf("It is removed from this host when these sandboxes stop using it, which may be later in this apply: %s.", strings.Join(users, ", ")))
	}
}

func (r *secretResource) ImportState(_ context.Context, _ resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics.AddError("A secret cannot be imported",
		"Its value cannot be recovered: nothing gives it back. Declare the msb_secret with from_env, from_file, from_command, github_app or value_wo, and apply.")
}
