package secret

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// ThisRun names the run of Terraform that started this process.
var ThisRun = func() string {
	host, _ := os.Hostname() // Containers repeat process IDs.
	return fmt.Sprint(host, " ", os.Getppid())
}()

// maker is kept in a new record until a plan shows that Terraform's state has the secret. Several
// resources may have one name and owner, so nothing else tells the record of a killed apply from theirs.
type maker struct {
	Owner string `json:"owner"`
	Run   string `json:"run"`
}

// Confirm notes that Terraform's state has the secret.
func (s Store) Confirm(ctx context.Context, revision Revision) error {
	if stored, _, err := s.load(revision); stored.Unconfirmed == nil {
		return err
	}
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, found, err := s.load(revision)
	if !found {
		return err
	}
	stored.Unconfirmed = nil
	return hostfile.Save(s.Files, s.path(revision.ID()), stored)
}

// releaseLeftovers gives up the records that an earlier run made for this name, and that no state has.
func (s Store) releaseLeftovers(name string) (err error) {
	records, _ := hostfile.LoadAll[record](s.Dir) // A damaged one is reported to whoever needs it.
	for _, stored := range records {
		if made := stored.Unconfirmed; made != nil && made.Owner == s.Owner && made.Run != ThisRun && stored.Name == name {
			_, releaseErr := s.release(stored.Revision)
			err = errors.Join(err, releaseErr)
		}
	}
	return err
}
