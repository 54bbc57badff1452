package secret

import (
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// CommandFiles lists the files that the commands of this host's secrets name, such as a script.
func (s Store) CommandFiles() (files []string, err error) {
	records, err := hostfile.LoadAll[record](s.Dir)
	for _, stored := range records {
		if stored.Source.Command == nil {
			continue
		}
		for _, arg := range stored.Source.Command.Args {
			path, _ := hostfile.Absolute(stored.Source.Command.Dir, arg)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
	}
	return files, err
}
