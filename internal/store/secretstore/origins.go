package secretstore

import (
	"os"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
)

// OriginOf is the variable that a source names, or its file on this machine.
func OriginOf(source secret.Source) (origin secret.Source) {
	if origin.Env = source.Env; source.Path() != "" && !source.Away {
		origin.File, _ = hostfile.Absolute("", source.Path()) // Without a home there is no such file.
	}
	return origin
}

// Origin is OriginOf for a secret on record.
func (s Store) Origin(revision secret.Revision) (secret.Source, error) {
	stored, _, err := s.load(revision)
	return OriginOf(stored.Source), err
}

// SourceFiles gives the name of each secret that is read from a file, by that file. With away the files are
// those of the callers on other machines, and otherwise this machine's.
func (s Store) SourceFiles(away bool) (map[string]string, error) {
	records, err := hostfile.LoadAll[Record](s.Dir())
	files := map[string]string{}
	for _, stored := range records {
		if stored.Source.Away == away && stored.Source.Path() != "" {
			files[OriginOf(stored.Source.KeptOn(false)).File] = stored.Name
		}
	}
	return files, err
}

// CommandFiles lists the files that the commands of this machine's secrets name, such as a script.
func (s Store) CommandFiles() (files []string, err error) {
	records, err := hostfile.LoadAll[Record](s.Dir())
	for _, stored := range records {
		if stored.Source.Command == nil || stored.Source.Away {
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
