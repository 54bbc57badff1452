package state

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// applied gives the record and the VM that an apply leaves.
func applied(t *testing.T) (*Record, *microvm.Sandbox, func(Identity, *Record, *microvm.Sandbox) Status) {
	client, err := msb.New(msb.Local(), "", t.TempDir())
	require.NoError(t, err)
	store := Store{Msb: client}
	binding := secret.Bind(secret.Use{Secret: microvm.Secret{Name: "A", Hosts: []string{"a.test"}, Headers: true}}, "aaaaaaaaaaaaaaaa.bbbbbbbbbb")
	s, k := spec.Config{Name: "dev", Image: "a:1", Secrets: []secret.Binding{binding}}.Check("me")
	require.Empty(t, k.Problems)
	goal := store.Goal(s, "me")
	vm := &microvm.Sandbox{
		Status: microvm.StatusRunning, CreatedAt: "then", Machine: goal.Machine(), Settings: goal.Settings(nil, true),
		SecretOptions: true, Placeholders: map[string]string{"A": "$MSB_A"},
	}
	r := &Record{Claim: claim.Claim{Owner: "me", Holder: "h"}, Spec: s, DesiredRevision: s.Revision(), AppliedRevision: s.Revision(), VM: goal.RecordOfNew(vm, microvm.ImageDefaults{})}
	r.VM.Boot = goal.RecordOfBoot("boot")
	return r, vm, func(id Identity, r *Record, vm *microvm.Sandbox) Status {
		return (&Entry{Name: "dev", Record: r, VM: vm, store: store}).Status(id)
	}
}

func TestActiveNeedsEveryCondition(t *testing.T) {
	r, vm, status := applied(t)
	id := r.Identity()
	id.Predecessor = "predecessor"
	require.True(t, status(id, r, vm).Active)
	assert.False(t, status(id, nil, vm).Active)
	assert.False(t, status(id, r, nil).Active)
	for wanted, spoil := range map[string]func(*Record, *microvm.Sandbox){
		"it was interrupted":       func(r *Record, _ *microvm.Sandbox) { r.Failure = Interrupted },
		"is not applied":           func(r *Record, _ *microvm.Sandbox) { r.AppliedRevision = "older" },
		"status is running":        func(r *Record, _ *microvm.Sandbox) { r.Spec.Enabled = false },
		"boot was not completed":   func(r *Record, _ *microvm.Sandbox) { r.VM.Boot = nil },
		"a VM that is not":         func(r *Record, _ *microvm.Sandbox) { r.Holder = "other" },
		"has been imported":        func(r *Record, _ *microvm.Sandbox) { r.Holder = "predecessor" },
		"status is crashed":        func(_ *Record, vm *microvm.Sandbox) { vm.Status = microvm.StatusCrashed },
		"msb resume":               func(_ *Record, vm *microvm.Sandbox) { vm.Status = microvm.StatusPaused },
		"status is starting":       func(_ *Record, vm *microvm.Sandbox) { vm.Status = "starting" },
		"recreated outside":        func(_ *Record, vm *microvm.Sandbox) { vm.CreatedAt = "later" },
		"not this configuration's": func(_ *Record, vm *microvm.Sandbox) { vm.Labels, vm.CreatedAt = nil, "later" },
		"the egress policy":        func(_ *Record, vm *microvm.Sandbox) { vm.Network.OpenByDefault = true },
		"differs in ADDED":         func(_ *Record, vm *microvm.Sandbox) { vm.Env["ADDED"] = "by hand" },
		"the hosts of the secret":  func(_ *Record, vm *microvm.Sandbox) { vm.Secrets[0].Hosts = []string{"other.test"} },
	} {
		r, vm, _ := applied(t)
		spoil(r, vm)
		found := status(id, r, vm)
		assert.False(t, found.Active, wanted)
		assert.Contains(t, found.Problem, wanted)
	}
}

func TestAVMFromBeforeTheDebugLogStaysActiveAndNeedsNoSuccessorToStart(t *testing.T) {
	r, vm, status := applied(t)
	vm.DebugLog = false
	assert.True(t, status(r.Identity(), r, vm).Active)
	cost := func() plan.Cost {
		return plan.Make(plan.Goal{Spec: r.Spec, Owner: r.Owner}, plan.Observation{VM: vm, Known: r.VM}).Cost
	}
	require.Equal(t, plan.Recreate, cost())
	(&Entry{Record: r, VM: vm}).upgrade()
	assert.Equal(t, plan.Nothing, cost())
}
