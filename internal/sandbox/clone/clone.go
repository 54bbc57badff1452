// Package clone gives a guest its own clone of a repository on the host, and brings its work back.
//
// Only packs and lists of refs cross between the two. The host's git never opens anything of the
// guest's but a pack, which it checks apart from the repository, and no name or text of the
// guest's is used as it came.
package clone

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// Spec is a clone, with what the host's git can do for it.
type Spec spec.Clone

// printable quotes text that a terminal would act on, or that would hide its neighbours.
func printable(text string) string {
	const most = 300
	if len(text) > most {
		text = text[:most] + "..."
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.QuoteToASCII(text)
}

// oneLine makes a program's complaint, which may quote the guest, fit into a message.
func oneLine(output string) string {
	const most = 1000
	text := strings.Join(strings.Fields(lexical.PlainText(output)), " ")
	text = strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
	return fmt.Sprintf("%.*s", most, text)
}

// some names the first few of a list.
func some(names []string) string { return atMost(5, names) }

func atMost(most int, names []string) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
