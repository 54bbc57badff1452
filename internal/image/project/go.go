package project

import (
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var goSumLine = lexical.Pattern(`^[A-Za-z0-9][\w.~/+-]* v[\w.+-]+(/go\.mod)? h1:[A-Za-z0-9+/=]+$`)

// goSum needs no go.mod: go.sum lists each file that a build may fetch.
func (r *reader) goSum(name string) error {
	text, err := r.text(name)
	if err != nil {
		return err
	}
	r.Texts[name] = []byte{}
	for n, line := range strings.Split(text, "\n") {
		switch line = strings.Join(strings.Fields(line), " "); {
		case goSumLine().MatchString(line):
			r.Texts[name] = append(r.Texts[name], line+"\n"...)
		case line != "":
			return fmt.Errorf("%s:%d is not a module, a version and a checksum: run `go mod tidy`", name, n+1)
		}
	}
	return nil
}
