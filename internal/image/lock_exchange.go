package image

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
)

// LockVariable names a LockExchange. The command lock sets it for the plan that it runs, because
// only Terraform can evaluate an image that is written in HCL.
const LockVariable = "MSB_LOCK_EXCHANGE"

// LockExchange is a private directory with the command's options, and the provider's results.
// The provider writes no lock: the command does, once the whole plan has succeeded.
type LockExchange string

type lockRequest struct{ LockOptions }

func (lockRequest) FormatVersion() int { return 1 }
func (lockRequest) Validate() error    { return nil }

// FormatVersion makes Locked a record.
func (Locked) FormatVersion() int { return 1 }

// Validate makes Locked a record.
func (l Locked) Validate() error {
	if !filepath.IsAbs(l.Path) || !json.Valid(l.Content) {
		return errors.New("it lacks a path or a lock")
	}
	return nil
}

func (x LockExchange) requestPath() string { return filepath.Join(string(x), "request.json") }

func (x LockExchange) resultsDir() string { return filepath.Join(string(x), "results") }

// Ask is the command's first step.
func (x LockExchange) Ask(options LockOptions) error {
	return hostfile.Save(hostfile.OS{}, x.requestPath(), lockRequest{options})
}

// Results is its last.
func (x LockExchange) Results() ([]Locked, error) { return hostfile.LoadAll[Locked](x.resultsDir()) }

// AnswerLock locks source if the command has asked for that, and else does nothing.
func (m *Manager) AnswerLock(ctx context.Context, source *Source) error {
	x := LockExchange(os.Getenv(LockVariable))
	if x == "" || source.Image.LockFile == "" {
		return nil
	}
	request, found, err := hostfile.Load[lockRequest](x.requestPath())
	if !found {
		return errors.Join(errors.New(LockVariable+" is for the command lock alone: unset it"), err)
	}
	// One at a time, so that images which share a lock agree on it.
	unlock, err := hostfile.Lock(ctx, x.requestPath()+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	if source.open(); source.context == nil {
		return source.Problems()
	}
	path := filepath.Join(x.resultsDir(), hostfile.Key(source.lockPath())+".json")
	if earlier, found, _ := hostfile.Load[Locked](path); found {
		return m.shareLock(ctx, source, earlier)
	}
	locked, err := m.Lock(ctx, source, request.LockOptions)
	if err != nil {
		return err
	}
	return hostfile.Save(hostfile.OS{}, path, locked)
}

// shareLock is for a second image with the same lock_file, which is right only if it needs the same.
func (m *Manager) shareLock(ctx context.Context, source *Source, earlier Locked) (err error) {
	if source.newLock, err = lock.Parse(earlier.Content); err != nil {
		return err
	}
	if own, err := m.Lock(ctx, source, LockOptions{Check: true}); err != nil || own.Differs {
		return source.at("lock_file", "is also that of another image, which installs other things: give each its own")
	}
	return nil
}
