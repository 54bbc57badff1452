package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/hosts"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	invalidImage   = "Invalid image"
	madeByTheApply = "If another resource makes it during the apply, put that resource's id in triggers"
)

// imageSource is the spec of a configuration.
type imageSource struct {
	*image.Source
	// deferred is set when a value is unknown. Another resource may then make the files too, so none is read.
	deferred bool
	// pushUnknown is set when some part of push is not known yet, and repositoryUnknown when that is where it goes.
	pushUnknown, repositoryUnknown bool
	// unreadable is why the spec file could not be opened.
	unreadable error
	// identity is the same whenever the configuration is.
	identity string
}

// newImageSource reads config, of which raw is the untyped form. Past validation they must be the planned
// values, because the configuration that comes with an apply knows nothing of ignore_changes.
func newImageSource(config *imageModel, raw tftypes.Value, secrets buildSecrets) imageSource {
	var attributes spec.Image
	doc := decodeConfig(raw, &attributes)
	if !config.Name.IsUnknown() {
		if err := spec.CheckName(config.Name.ValueString()); err != nil {
			doc.Problems.Addf("name", "%v", err)
		}
	}
	for _, alias := range config.aliases() {
		if err := spec.CheckAlias(alias); err != nil {
			doc.Problems.Addf("aliases", "%v", err)
		}
	}
	encoded, _ := json.Marshal(attributes) // plain data always encodes
	source := imageSource{
		Source:   image.NewSource(attributes, doc, config.Context.ValueString()),
		deferred: len(doc.Unknown) > 0 || config.SpecFile.IsUnknown() || config.Context.IsUnknown() || config.FollowBaseTag.IsUnknown(),
		identity: fmt.Sprint(config.Name, config.SpecFile, config.Context, string(encoded)),
	}
	source.Supplied, source.SuppliedUnknown = secrets.values, secrets.unknown
	source.readDelivery(config, raw, doc)
	if file := config.SpecFile.ValueString(); file != "" && !source.deferred {
		if err := source.ReadFile(file); err != nil {
			source.unreadable = strict.Problems{{Path: "spec_file", Message: fmt.Sprintf(
				"cannot be read (%v): correct the path. %s", err, madeByTheApply)}}
		}
	}
	return source
}

// imageSource is newImageSource for the provider's host, with its values checked. h may be nil.
func (h *setup) imageSource(ctx context.Context, config *imageModel, raw tftypes.Value, secrets buildSecrets, diags *diag.Diagnostics) imageSource {
	source := newImageSource(config, raw, secrets)
	if h != nil {
		report(diags, "Cannot tell the image's platform", h.builds.DefaultPlatform(ctx, source.Source))
	}
	source.Validate()
	return source
}

// readDelivery adds its mistakes to doc.
func (s *imageSource) readDelivery(config *imageModel, raw tftypes.Value, doc *strict.Document) {
	delivery := decodeConfig(raw, &s.Delivery)
	doc.Join(delivery)
	for _, unknown := range delivery.Unknown {
		s.pushUnknown = s.pushUnknown || unknown.Within("push")
		s.repositoryUnknown = s.repositoryUnknown || unknown == "push.repository"
		s.deferred = s.deferred || unknown == "register" || unknown == "push" || unknown.Within("push.platforms")
	}
	switch {
	case s.Delivery.Registers():
	case s.Delivery.Push == nil && !s.pushUnknown:
		doc.Problems.Addf("register", "is false and push is not set, so the image would go nowhere: set push, or remove register")
	case len(config.aliases()) > 0:
		doc.Problems.Addf("aliases", "are names in msb, and register is false: use the tags of push")
	}
}

// buildSecrets is build_secrets_wo. unknown says that even the names are not known.
type buildSecrets struct {
	values  map[string]string
	unknown bool
}

// writeOnlySecrets reads the only values that are in the configuration and in no plan.
func writeOnlySecrets(config tfsdk.Config) buildSecrets {
	var given struct {
		Secrets map[string]string `yaml:"build_secrets_wo"`
	}
	doc := decodeConfig(config.Raw, &given)
	return buildSecrets{values: given.Secrets, unknown: slices.Contains(doc.Unknown, "build_secrets_wo")}
}

func (r *imageResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	config := readImage(ctx, req.Config, req.Config.Raw, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}
	source := newImageSource(config, req.Config.Raw, writeOnlySecrets(req.Config))
	source.Validate()
	// A file's path may be relative to the context, or to the spec file.
	if !config.Context.IsUnknown() && !config.SpecFile.IsUnknown() {
		source.DeclareSecrets()
	}
	err := source.Problems().Err()
	// Files are the plan's business. But no plan follows a mistake, so look at them now and report all at once.
	if err != nil && !source.deferred && source.unreadable == nil {
		if defaults, hostErr := (settings{Host: types.StringValue(hosts.Local)}).open(New("", host.Local()), kubernetes.Settings{}); hostErr == nil {
			_, err = defaults.builds.Plan(withLog(ctx), source.Source, image.ResolvedBase{})
		}
	}
	report(&resp.Diagnostics, invalidImage, err)
}

// withTriggersHint adds to each file that is missing what to do if Terraform is about to make it.
func withTriggersHint(err error) error {
	problems, _ := errors.AsType[strict.Problems](err)
	for i := range problems {
		if strings.Contains(problems[i].Message, hash.DoesNotExist) {
			problems[i].Message += ". " + madeByTheApply
		}
	}
	return err
}
