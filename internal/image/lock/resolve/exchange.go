package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Only Terraform can evaluate an image that is written in HCL. So the command lock runs a plan,
// and the provider resolves each image's lock during that plan. The provider writes no lock: the
// command does, once the whole plan has succeeded.

// ExchangeVariable tells the provider where the Exchange is.
const ExchangeVariable = "MSB_LOCK_EXCHANGE"

// Exchange is a private directory with the command's options and the provider's results.
type Exchange string

// FormatVersion makes Options a hostfile.Record.
func (Options) FormatVersion() int { return 1 }

// Validate makes Options a hostfile.Record.
func (Options) Validate() error { return nil }

// FormatVersion makes Result a hostfile.Record.
func (Result) FormatVersion() int { return 1 }

// Validate makes Result a hostfile.Record.
func (r Result) Validate() error {
	if !filepath.IsAbs(r.Path) || !json.Valid(r.Content) {
		return errors.New("it lacks a path or a lock")
	}
	return nil
}

func (x Exchange) requestPath() string { return filepath.Join(string(x), "request.json") }

func (x Exchange) resultsDir() string { return filepath.Join(string(x), "results") }

// Request leaves the options for the provider, before the plan.
func (x Exchange) Request(options Options) error {
	return hostfile.Save(hostfile.OS{}, x.requestPath(), options)
}

// Results reads the provider's answers, after the plan.
func (x Exchange) Results() ([]Result, error) { return hostfile.LoadAll[Result](x.resultsDir()) }

// Answer is the provider's side. It resolves the lock of source if the command lock runs this plan.
func Answer(ctx context.Context, images *image.Manager, source *image.Source) error {
	x := Exchange(os.Getenv(ExchangeVariable))
	if x == "" || source.Image.LockFile == "" {
		return nil
	}
	options, found, err := hostfile.Load[Options](x.requestPath())
	if !found {
		return errors.Join(errors.New(ExchangeVariable+" is for the command lock alone: unset it"), err)
	}
	// Terraform plans images side by side, and two images that share a lock_file must agree on it.
	unlock, err := hostfile.Lock(ctx, x.requestPath()+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	ref, err := source.OpenLock()
	if err != nil {
		return err
	}
	path := filepath.Join(x.resultsDir(), lexical.Key(ref.Path)+".json")
	earlier, shared, _ := hostfile.Load[Result](path)
	if !shared {
		result, err := Lock(ctx, images, source, options)
		if err != nil {
			return err
		}
		return hostfile.Save(hostfile.OS{}, path, result)
	}
	if ref.Pending, err = lock.Parse(earlier.Content); err != nil {
		return err
	}
	if own, err := Lock(ctx, images, source, Options{Check: true}); err != nil || own.Differs {
		return ref.At("is also that of another image, which installs other things: give each its own")
	}
	return nil
}
