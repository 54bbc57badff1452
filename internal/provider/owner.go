package provider

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	ownerPattern  = lexical.Pattern(`^[A-Za-z0-9._/@-]{1,100}$`)
	notInOwnerTag = lexical.Pattern(`[^A-Za-z0-9._-]+`)
)

// defaultOwner names the root module and workspace. Terraform tells a provider neither, but
// starts it in the root module's directory.
func defaultOwner() (string, error) {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fmt.Errorf("cannot derive an owner from the working directory (%w): set the provider's owner", err)
	}
	workspace := os.Getenv("TF_WORKSPACE")
	if workspace == "" {
		// The file exists only once a workspace has been selected.
		selected, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "environment"))
		workspace = cmp.Or(strings.TrimSpace(string(selected)), "default")
	}
	readable := notInOwnerTag().ReplaceAllString(filepath.Base(dir)+"-"+workspace, "_")
	return fmt.Sprintf("%.60s-%.12s", readable, lexical.Key(dir+"\x00"+workspace)), nil
}
