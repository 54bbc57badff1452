package model_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/stretchr/testify/require"
)

// block is one resource of a configuration. It refers only to those before it.
type block struct {
	address   string
	arguments tftypes.Value
	// later is the argument, or the part of one, that the plan does not know.
	later string
}

type instance struct {
	value   tftypes.Value
	private []byte
}

func (i instance) text(name string) string { return as[string](entries(i.value)[name]) }

func (i instance) active() bool { return as[bool](entries(i.value)["active"]) }

type change struct {
	block
	planned instance
	settled bool
}

func kindOf(address string) string {
	kind, _, _ := strings.Cut(address, ".")
	return kind
}

func (w *world) wire(address string, value tftypes.Value) *tfprotov6.DynamicValue {
	kind := schemas.ResourceSchemas[kindOf(address)].ValueType()
	return new(must(tfprotov6.NewDynamicValue(kind, convert(value, kind))))
}

func (w *world) unwire(address string, value *tfprotov6.DynamicValue, private []byte) instance {
	if value == nil {
		return instance{value: null}
	}
	w.requireNoSecret("the state or the plan", string(value.MsgPack)+string(private))
	return instance{must(value.Unmarshal(schemas.ResourceSchemas[kindOf(address)].ValueType())), private}
}

// hear keeps the warnings, and gives the errors.
func (w *world) hear(diagnostics []*tfprotov6.Diagnostic) (err error) {
	for _, d := range diagnostics {
		text := d.Summary + ": " + d.Detail
		w.requireNoSecret("a message", text)
		if d.Severity == tfprotov6.DiagnosticSeverityError {
			err = errors.Join(err, errors.New(text))
		} else {
			w.warnings += text + "\n"
		}
	}
	return err
}

// startRun is the start of one terraform command.
func (w *world) startRun() {
	w.link.hangUp()
	w.warnings = ""
	kind := schemas.Provider.ValueType()
	address, home := choose(far, "ssh://far.test", "local"), w.msb.Home
	if w.borrows {
		address, home = "local", os.Getenv("MSB_HOME")
	}
	settings := parse(fmt.Appendf(nil, `{"host": %q, "msb_path": %q, "msb_home": %q, "owner": %s, "take_over": %t, "cache_dir": %q}`,
		address, standIn, home, choose(w.owner == "", "null", `"`+w.owner+`"`), w.takeOver, w.dir+"/cache"))
	response := must(w.server.ConfigureProvider(w.ctx, &tfprotov6.ConfigureProviderRequest{Config: new(must(tfprotov6.NewDynamicValue(kind, convert(settings, kind))))}))
	require.NoError(w.t, w.hear(response.Diagnostics))
}

func (w *world) refresh(address string) (instance, error) {
	prior := w.state[address]
	response := must(w.server.ReadResource(w.ctx, &tfprotov6.ReadResourceRequest{TypeName: kindOf(address), CurrentState: w.wire(address, prior.value), Private: prior.private}))
	return w.unwire(address, response.NewState, response.Private), w.hear(response.Diagnostics)
}

// evaluate fills in b's references.
func (b block) evaluate(others map[string]instance) tftypes.Value {
	return rewrite(b.arguments, "", func(at string, part tftypes.Value) tftypes.Value {
		if part.Type().Is(tftypes.String) {
			if target, refers := strings.CutPrefix(as[string](part), reference); refers {
				dot := strings.LastIndex(target, ".")
				part = entries(others[target[:dot]].value)[target[dot+1:]]
			}
		}
		if b.later != "" && at == b.later {
			return tftypes.NewValue(part.Type(), tftypes.UnknownValue)
		}
		return part
	})
}

// validated spares asking again, since validation sees nothing but the configuration.
var validated = map[string][]*tfprotov6.Diagnostic{}

func (w *world) validate(address string, config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
	key := address + string(config.MsgPack)
	if _, asked := validated[key]; !asked {
		validated[key] = must(w.server.ValidateResourceConfig(w.ctx, &tfprotov6.ValidateResourceConfigRequest{
			TypeName: kindOf(address), Config: config, ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
		})).Diagnostics
	}
	return validated[key]
}

// planOne gives replace when Terraform would destroy the resource first.
func (w *world) planOne(address string, config tftypes.Value) (planned instance, replace bool, err error) {
	written := w.wire(address, config)
	if err := w.hear(w.validate(address, written)); err != nil {
		return planned, false, err
	}
	prior, proposed := w.state[address], entries(config)
	for _, attribute := range schemas.ResourceSchemas[kindOf(address)].Block.Attributes {
		if given := proposed[attribute.Name]; attribute.WriteOnly || (attribute.Computed && (given.Type() == nil || given.IsNull())) {
			proposed[attribute.Name] = convert(entries(prior.value)[attribute.Name], attribute.ValueType())
		}
	}
	response := must(w.server.PlanResourceChange(w.ctx, &tfprotov6.PlanResourceChangeRequest{
		TypeName: kindOf(address), Config: written, PriorState: w.wire(address, prior.value), PriorPrivate: prior.private, ProposedNewState: w.wire(address, object(proposed)),
	}))
	if err := w.hear(response.Diagnostics); err != nil {
		return planned, false, err
	}
	return w.unwire(address, response.PlannedState, response.PlannedPrivate), prior.value.Type() != nil && len(response.RequiresReplace) > 0, nil
}

func (w *world) unchanged(address string, planned instance) bool {
	prior, found := w.state[address]
	return found && planned.value.IsFullyKnown() && keeps(planned.value, prior.value)
}

// plan refreshes the state, and lists the changes in an order that Terraform could take.
func (w *world) plan(blocks []block) (changes []change, err error) {
	w.startRun()
	for _, address := range slices.Sorted(maps.Keys(w.state)) {
		fresh, err := w.refresh(address)
		if err != nil {
			return nil, err
		}
		if w.state[address] = fresh; fresh.value.IsNull() {
			delete(w.state, address)
		}
	}
	planned := map[string]instance{}
	for _, b := range blocks {
		config := b.evaluate(planned)
		result, replace, err := w.planOne(b.address, config)
		if err != nil {
			return nil, err
		}
		require.False(w.t, replace, "late removal: %s is replaced", b.address)
		if planned[b.address] = result; !w.unchanged(b.address, result) {
			changes = append(changes, change{b, result, config.IsFullyKnown() && !w.replan})
		}
	}
	// The sandbox's address sorts first, and it goes before what it uses.
	var removals []change
	for _, address := range slices.Sorted(maps.Keys(w.state)) {
		if _, kept := planned[address]; !kept {
			prior := w.state[address]
			if err := w.hear(must(w.server.PlanResourceChange(w.ctx, &tfprotov6.PlanResourceChangeRequest{
				TypeName: kindOf(address), Config: w.wire(address, null), PriorState: w.wire(address, prior.value), PriorPrivate: prior.private, ProposedNewState: w.wire(address, null),
			})).Diagnostics); err != nil {
				return nil, err
			}
			removals = append(removals, change{block{address: address}, instance{null, w.state[address].private}, true})
		}
	}
	if w.removeLast {
		return append(changes, removals...), nil
	}
	return append(removals, changes...), nil
}

var errKilled = errors.New("the provider was killed")

// apply is `terraform apply`, and with no blocks `terraform destroy`.
func (w *world) apply(blocks []block) error {
	changes, err := w.plan(blocks)
	if err != nil {
		return err
	}
	return w.applyPlan(changes)
}

func (w *world) applyPlan(changes []change) (err error) {
	w.planWarnings = w.warnings
	w.applying, w.points, w.changes, w.finished = true, 0, 0, 0
	w.link.arm(w.fault)
	defer func() {
		if w.applying, w.fault = false, (fault{}); !errors.Is(err, errKilled) {
			// A cut can also strike the last word.
			if err := w.provider.Close(); !w.link.isBroken() {
				check(err)
			}
		}
		if warnings := w.warnings; w.link != nil {
			w.startRun()
			w.warnings = warnings
		}
	}()
	for _, c := range changes {
		if err := w.applyOne(c); err != nil {
			return err
		}
		w.finished++
	}
	return nil
}

func (w *world) applyOne(c change) error {
	config, planned := null, c.planned
	if !planned.value.IsNull() {
		c.later = ""
		config = c.evaluate(w.state)
	}
	// A plan that was made from known values alone would come out the same.
	if !c.settled && !planned.value.IsNull() {
		var err error
		// A fault waits for the change itself: a plan that fails has applied nothing.
		w.applying = false
		planned, _, err = w.planOne(c.address, config)
		if w.applying = true; err != nil && w.link.isBroken() {
			return errors.Join(errCut, err)
		} else if err != nil || w.unchanged(c.address, planned) {
			return err
		}
		require.True(w.t, keeps(c.planned.value, planned.value), "inconsistent final plan:\n%v\n%v", c.planned.value, planned.value)
	}
	prior, existed := w.state[c.address]
	op := w.beginOperation(c.address, existed, planned)
	response := must(w.server.ApplyResourceChange(w.ctx, &tfprotov6.ApplyResourceChangeRequest{
		TypeName: kindOf(c.address), Config: w.wire(c.address, config), PriorState: w.wire(c.address, prior.value),
		PlannedState: w.wire(c.address, planned.value), PlannedPrivate: planned.private,
	}))
	result, err := w.unwire(c.address, response.NewState, response.Private), w.hear(response.Diagnostics)
	if w.link.isBroken() {
		w.link.awaitFarSide()
		if err != nil {
			err = errors.Join(errCut, err)
		}
	}
	if w.dropResults && w.corpse == nil {
		w.kill()
	}
	switch {
	case w.corpse != nil:
		w.restoreHost(*w.corpse)
		w.corpse, err = nil, errKilled
	case result.value.IsNull():
		delete(w.state, c.address)
	default:
		require.True(w.t, err != nil || (result.value.IsFullyKnown() && keeps(planned.value, result.value)), "inconsistent result:\n%v\n%v", planned.value, result.value)
		w.state[c.address] = result
	}
	w.endOperation(op, prior, err)
	return err
}
