package versionfile

import (
	"errors"
	"go/version"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// otherNames are what asdf and mise also call a tool.
var otherNames = map[string][]string{"node": {"nodejs"}, "go": {"golang"}, "claude": {"claude-code"}, "gemini": {"gemini-cli"}}

func namesOf(tool string) []string { return append([]string{tool}, otherNames[tool]...) }

// lines leaves out comments and empty lines.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) != "" {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}

// nvmSetting is a line that nvm keeps for later use.
var nvmSetting = lexical.Pattern(`^[a-zA-Z][\w-]* *=`)

func firstLine(_, text string) (Stated, error) {
	for _, line := range lines(text) {
		if !nvmSetting().MatchString(line) {
			// `echo "22" >.nvmrc` in cmd.exe keeps the quotes.
			return Stated{Range: strings.Trim(line, `"'`)}, nil
		}
	}
	return Stated{}, nil
}

func toolVersions(tool, text string) (Stated, error) {
	for _, line := range lines(text) {
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(namesOf(tool), words[0]) {
			return Stated{Range: strings.TrimPrefix(strings.TrimPrefix(words[1], "latest:"), "prefix:")}, nil
		}
	}
	return Stated{}, nil
}

// GoLines gives the go and toolchain lines of a go.mod or a go.work, each as in "go1.24.3", or empty.
func GoLines(text string) (language, toolchain string, err error) {
	file, err := modfile.ParseLax("", []byte(text), nil)
	if list, located := errors.AsType[modfile.ErrorList](err); located {
		return "", "", malformed(list[0].Pos.Line, "a file of Go's")
	} else if err != nil {
		return "", "", malformed(0, "a file of Go's")
	}
	if file.Go != nil {
		language = "go" + file.Go.Version
	}
	// The lax parser takes later releases' lines, and so does not read this one.
	for _, statement := range file.Syntax.Stmt {
		if line, ok := statement.(*modfile.Line); ok && len(line.Token) == 2 && line.Token[0] == "toolchain" && version.IsValid(line.Token[1]) {
			toolchain, _, _ = strings.Cut(line.Token[1], "-")
		}
	}
	return language, toolchain, nil
}

func goMod(_, text string) (Stated, error) {
	language, toolchain, err := GoLines(text)
	wanted, line := strings.TrimPrefix(language, "go"), strings.TrimPrefix(version.Lang(language), "go")
	switch {
	case toolchain != "" && version.Compare(toolchain, language) >= 0:
		return Stated{Range: strings.TrimPrefix(toolchain, "go")}, nil
	case language == "":
		return Stated{}, err
	case version.Compare(language, "go1.21") < 0:
		// Up to then the line named the language, and chose no toolchain.
		return Stated{Range: ">=" + line}, nil
	case wanted == line+".0":
		// `go mod tidy` writes this for the whole series, whose later releases have the security fixes.
		return Stated{Range: line, Unlocked: wanted}, nil
	case strings.Count(wanted, ".") < 2:
		return Stated{Range: line}, nil
	}
	return Stated{Range: wanted}, nil
}

var (
	pnpmFormat = lexical.Pattern(`(?m)^lockfileVersion: ['"]?(\d+)`)
	yarnFormat = lexical.Pattern(`(?m)^__metadata:\n +version: (\d+)`)
)

// pnpmLock gives the last pnpm that writes the format and runs on every current node.
func pnpmLock(_, text string) (Stated, error) {
	match := pnpmFormat().FindStringSubmatch(text)
	switch {
	case match == nil:
		return Stated{}, nil
	case match[1] == "5":
		return Stated{Range: "7"}, nil
	case match[1] == "6":
		return Stated{Range: "8"}, nil
	case strings.HasPrefix(text, "---\n"):
		// From version 11 the file may have two documents.
		return Stated{Range: ">=11"}, nil
	}
	return Stated{Range: "10"}, nil
}

func yarnLock(_, text string) (Stated, error) {
	switch match := yarnFormat().FindStringSubmatch(text); {
	case match == nil:
		return Stated{Range: "1"}, nil
	case match[1] == "4":
		return Stated{Range: "2"}, nil
	case match[1] == "5" || match[1] == "6":
		return Stated{Range: "3"}, nil
	case match[1] == "8":
		// A later yarn would rewrite the file.
		return Stated{Range: ">=4.0.0 <4.14.0"}, nil
	case match[1] == "9":
		return Stated{Range: "4.14"}, nil
	}
	return Stated{Range: ">=4.15.0"}, nil
}
