package hash

import (
	"archive/zip"
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Terraform's own files hold secrets or change with every run.

const terraformLockfile = ".terraform.lock.hcl"

var (
	terraformNames    = []string{".terraform", "terraform.tfstate.d", ".terraform.tfstate.lock.info", ".terraformrc", "terraform.rc", ".terraform.d"}
	terraformSuffixes = []string{".tfstate", ".tfplan"}
	variableSuffixes  = []string{".tfvars", ".tfvars.json"}
	// State, and the JSON forms of a state or a plan.
	terraformJSON = lexical.Pattern(`^\s*\{\s*"(version":\s*\d+|format_version":\s*"[\d.]+"),\s*"terraform_version":`)
)

// terraformPatterns names the same files for an ignore file.
func terraformPatterns() []string {
	patterns := []string{"**/*.tfstate.*backup", "**/" + terraformLockfile, "**/" + hostfile.PartialPrefix + "*"}
	for _, name := range terraformNames {
		patterns = append(patterns, "**/"+name)
	}
	for _, suffix := range slices.Concat(terraformSuffixes, variableSuffixes) {
		patterns = append(patterns, "**/*"+suffix)
	}
	return patterns
}

func terraformOmission(name string) omission {
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	// The provider writes archives, locks and policies into a context, and a kill can leave half of one.
	case strings.HasPrefix(name, hostfile.PartialPrefix):
		return terraformOutput
	// This runs for every file, and nearly every name ends here.
	case !strings.Contains(name, ".tf") && !strings.Contains(name, "terraform"):
	case name == terraformLockfile || slices.ContainsFunc(variableSuffixes, ends):
		return terraformInput
	case slices.Contains(terraformNames, name) || slices.ContainsFunc(terraformSuffixes, ends) || (strings.Contains(name, ".tfstate.") && ends(".backup")):
		return terraformOutput
	}
	return notOmitted
}

// hasTerraformContent finds a plan or a state under any name. head is the start of the file.
func hasTerraformContent(head []byte, file io.ReaderAt, size int64) bool {
	if !bytes.HasPrefix(head, []byte("PK\x03\x04")) {
		head = head[:min(len(head), 128)]
		return bytes.Contains(head, []byte("terraform_version")) && terraformJSON().Match(head)
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return false
	}
	holds := func(name string) bool {
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == name })
	}
	return holds("tfplan") && holds("tfstate")
}
