package microvm

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// ReservedLabels are the prefixes that msb keeps for itself.
var ReservedLabels = []string{"sandbox.", "microsandbox.", "service."}

var objectName = lexical.Pattern(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckObjectName makes sure that name can name a sandbox or a volume, and a file.
func CheckObjectName(name string) error {
	if !objectName().MatchString(name) {
		return fmt.Errorf("%q is not a name that msb accepts: use up to 128 letters, digits and . _ -, and start with a letter or digit", name)
	}
	return nil
}

// CheckMountPath makes sure that msb reads path as one path, and not as options.
func CheckMountPath(path string) error {
	if strings.ContainsAny(path, ":,;\n\x00") {
		return fmt.Errorf("%q holds a colon, comma, semicolon or line break, and msb cannot mount such a path: use another", path)
	}
	if !utf8.ValidString(path) {
		return fmt.Errorf("%q is not UTF-8, and msb cannot mount such a path: rename it", path)
	}
	return nil
}
