package msb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// ErrIncomplete marks a sandbox whose create was cut short. From 0.7.12 msb lists such a sandbox,
// and refuses all but its removal, so no command has ever run in it.
var ErrIncomplete = errors.New("its creation was cut short. Apply again, which makes the VM anew")

func incomplete(name string) error {
	return fmt.Errorf("msb cannot use the VM %s: %w", name, ErrIncomplete)
}

// orIncomplete puts ErrIncomplete in the place of msb's refusal, whose advice is to replace the sandbox.
func orIncomplete(name string, err error) error {
	if said(err, fmt.Sprintf("sandbox %q has an incomplete creation or cleanup", name)) {
		return incomplete(name)
	}
	return err
}

// CheckStorage says why msb would not start a sandbox again, and changes nothing. It finds no fault
// where msb cannot tell, because a start that msb refuses loses nothing either.
func (s Sandboxes) CheckStorage(ctx context.Context, name string) error {
	features, err := s.msb.Features(ctx)
	if err != nil || !features.diagnosesStorage {
		return err
	}
	out, err := s.msb.run(ctx, call{args: []string{"doctor", "--sandbox", name, "--format", "json"}})
	// msb prints its report and exits with 2 when it has found something.
	if failure, exited := errors.AsType[*Error](err); exited {
		out = failure.Stdout
	} else if err != nil {
		return err
	}
	var report struct {
		Sandboxes []struct{ Name, Status, Reason string }
	}
	_ = json.Unmarshal(out, &report) // Any other output has no findings.
	for _, found := range report.Sandboxes {
		switch {
		case found.Name != name:
		case found.Reason == "incomplete_creation":
			return incomplete(name)
		case slices.Contains([]string{"maintenance_required", "recovery_required", "in_progress"}, found.Status):
			return needsRepair(name)
		}
	}
	return nil
}

// ErrNeedsRepair marks a sandbox whose files are still laid out as msb before 0.7.12 had them.
var ErrNeedsRepair = errors.New("msb must upgrade its storage before the VM can start again")

func needsRepair(name string) error {
	return fmt.Errorf("%w. Its disk is untouched. Run `msb self repair --sandbox %s` in a terminal, and apply again. "+
		"That command keeps the disk's data, and needs msb %s or later (msb self update)", ErrNeedsRepair, name, FirstWith(func(f Features) bool { return f.diagnosesStorage }))
}

// orNeedsRepair gives the way on for a start that msb refused for the sake of the sandbox's storage.
func orNeedsRepair(name string, err error) error {
	if said(err, "migration/recovery required") || said(err, "requires explicit maintenance recovery") {
		return fmt.Errorf("%w\n\n%w", err, needsRepair(name))
	}
	return err
}
