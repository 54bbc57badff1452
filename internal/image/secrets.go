package image

import (
	"maps"
	"os"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// secretFiles lists the files that hold build secrets, by the secrets' names.
func (s *Source) secretFiles() map[string]string { return s.secretFilesIn(s.context.Dir()) }

func (s *Source) secretFilesIn(contextDir string) map[string]string {
	files := map[string]string{}
	for name, secret := range s.Image.BuildSecrets {
		if path, err := hostfile.Absolute(contextDir, secret.FromFile); secret.FromFile != "" && err == nil {
			files[name] = path
		}
	}
	return files
}

// secretValues reads the build secrets. Only a build needs them, so a plan can be made without.
func (s *Source) secretValues() (map[string]string, error) {
	values, files := map[string]string{}, s.secretFiles()
	maps.Copy(values, s.Supplied)
	var problems strict.Problems
	for _, name := range slices.Sorted(maps.Keys(s.Image.BuildSecrets)) {
		at := strict.Path("build_secrets").Key(name)
		if variable := s.Image.BuildSecrets[name].FromEnv; variable != "" {
			if values[name] = os.Getenv(variable); values[name] == "" {
				problems = append(problems, s.at(at.Key("from_env"), "this variable is empty or not set: export it, and apply again")...)
			}
			continue
		}
		data, err := hostfile.ReadAtMost(files[name], outbound.MaxSecretSize)
		if err != nil {
			problems = append(problems, s.at(at.Key("from_file"), "cannot be read ("+hostfile.WithoutPath(err).Error()+"): give the file's path, absolute or relative to the context, and not the value")...)
		}
		values[name] = lexical.DecodeSecret(data)
	}
	return values, problems.Err()
}

// DeclareSecrets tells the plan that follows a validation of the build secrets' files.
func (s *Source) DeclareSecrets() {
	dir, _ := s.contextPath() // The plan reports a context that cannot be found.
	for name, file := range s.secretFilesIn(dir) {
		declared.Note(file, "build secret "+name)
	}
}
