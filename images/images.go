// Package images holds the scripts that run while an image is built, and those that stay in it.
// Their text is part of the source hash. Those in query only ask, and are not.
package images

import (
	"embed"
	"strings"
)

//go:embed build guest query
var scripts embed.FS

// Script is the text of a file below this directory, such as "build/account.sh". In build, a comment
// becomes an empty line, so that rewording one rebuilds no image and BuildKit is sent less.
func Script(name string) string {
	text, err := scripts.ReadFile(name)
	if err != nil {
		panic(err) // the names are constants in package recipe
	}
	if strings.HasPrefix(name, "build/") {
		return withoutComments(string(text))
	}
	return string(text)
}

// withoutComments uses no regular expression, because each plan calls it for every script of every step.
func withoutComments(script string) string {
	lines := strings.Split(script, "\n")
	for i, line := range lines {
		if line = strings.TrimLeft(line, " "); line == "#" || strings.HasPrefix(line, "# ") {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}
