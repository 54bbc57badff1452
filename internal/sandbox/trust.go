package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust"
)

// setUpTrust only warns if the guest refuses, because a sandbox whose disk is full must still boot.
func (a *applier) setUpTrust(ctx context.Context) error {
	err := trust.SetUp(func(script trust.Script) (string, error) {
		args := append([]string{"/bin/sh", "-c", script.Text, script.Name}, script.Args...)
		return a.inGuest(ctx, msb.GuestCommand{Sandbox: a.id.Name, User: script.User, Workdir: "/", Input: script.Input, Args: args}, setUpTimeout)
	})
	if _, refused := errors.AsType[guestError](err); refused {
		a.warn("The guest's certificate authorities are not up to date, so HTTPS may fail in its containers, in Chromium and in Java. The next boot tries again: %v", err)
	} else if err != nil {
		return fmt.Errorf("the guest's certificate authorities could not be set up: %w", err)
	}
	return nil
}

// trustEnvironment is for a new VM. It counts among the VM's defaults from then on, as the image's variables do.
func (m *Manager) trustEnvironment(s Spec, image map[string]string) map[string]string {
	if !m.machine(s).Network.InterceptTLS {
		return nil
	}
	env := s.environment(image)
	return trust.Environment(func(name string) bool {
		_, set := env[name]
		return set || slices.Contains(s.Passthrough, name)
	})
}

// displacesJavaTrust reports whether s newly sets the variable that may name Java's store. A new VM takes another for that.
func (s Spec) displacesJavaTrust(known *vmRecord, vm *microvm.Sandbox) bool {
	wanted, set := s.Env[trust.JavaVariable]
	inherited, isDefault := known.Defaults.Env[trust.JavaVariable]
	have := vm.Env[trust.JavaVariable]
	return set && isDefault && have == inherited && have != wanted && vm.Network.InterceptTLS
}

// recallTrust adds to the defaults of a VM that has no record what trustEnvironment gave it.
func recallTrust(known *vmRecord, vm *microvm.Sandbox) {
	for name, value := range vm.Env {
		if trust.IsOurs(name, value) {
			known.Defaults.Env = merged(known.Defaults.Env, map[string]string{name: value})
		}
	}
}
