package project

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var (
	pipComment     = lexical.Pattern(`(^|\s)#.*`)
	pipOption      = lexical.Pattern(`^(-[a-z]|--[a-z-]+)[ =]*(.*)$`)
	pipRequirement = lexical.Pattern(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(\(?\s*===?\s*[\w.!+-]+\s*\)?\s*(?:;|--|$))?`)
	pipArchive     = lexical.Pattern(`^[^\s:@]+\.(whl|tar\.gz|zip)\b`)
	nameSeparators = lexical.Pattern(`[-_.]+`)
)

// requirementFiles is what has been seen in a requirements file and those that it includes.
type requirementFiles struct {
	*reader
	pinned map[string]bool
	// floating has the place of each requirement with no exact version, which another line may still give.
	floating map[string]string
}

func (r *reader) requirements(name string) error {
	files := requirementFiles{r, map[string]bool{}, map[string]string{}}
	if err := files.read(name, false); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files.floating)) {
		if !files.pinned[name] {
			return fmt.Errorf("%s gives %.60s no exact version, so the image could change unnoticed: pin it with ==, or compile the file with pip-compile or `uv pip compile`", files.floating[name], name)
		}
	}
	return nil
}

// read keeps each line at its number, so that an error of pip's names the user's line.
func (f requirementFiles) read(name string, constraints bool) error {
	if f.Texts[name] != nil {
		return nil
	}
	text, err := f.text(name)
	if err != nil {
		return err
	}
	f.Texts[name] = []byte{}
	lines := strings.Split(text, "\n")
	kept := make([]string, len(lines))
	for n := 0; n < len(lines); n++ {
		first, line := n, strings.TrimSpace(pipComment().ReplaceAllString(lines[n], ""))
		for strings.HasSuffix(line, `\`) && n+1 < len(lines) {
			n++
			line = strings.TrimSuffix(line, `\`) + " " + strings.TrimSpace(pipComment().ReplaceAllString(lines[n], ""))
		}
		if kept[first], err = f.line(fmt.Sprintf("%s:%d", name, first+1), path.Dir(name), strings.Join(strings.Fields(line), " "), constraints); err != nil {
			return err
		}
	}
	f.Texts[name] = []byte(strings.TrimRight(strings.Join(kept, "\n"), "\n") + "\n")
	return nil
}

// line gives what stays of a line in a file in dir.
func (f requirementFiles) line(place, dir, line string, constraints bool) (string, error) {
	option, value := "", line
	if match := pipOption().FindStringSubmatch(line); match != nil {
		option, value = match[1], match[2]
	}
	remote := strings.Contains(value, "://")
	switch {
	case line == "":
		return "", nil
	case slices.Contains([]string{"-f", "--find-links"}, option) && !remote:
		return line, f.takeWhole(dir, value)
	case !slices.Contains([]string{"", "-e", "--editable", "-r", "--requirement", "-c", "--constraint"}, option):
		return line, nil
	case remote && !strings.Contains(value, "file://"):
		return "", fmt.Errorf("%s names an address, which pip fetches at each install: take that package from an index, or install the file in a run step", place)
	case option == "" && pipArchive().MatchString(value):
		return line, f.takeWhole(f.dir, pipArchive().FindString(value))
	case option == "-e" || option == "--editable" || (option == "" && (remote || strings.HasPrefix(value, ".") || strings.Contains(strings.Fields(value)[0], "/"))):
		// A directory is the project's own, and is installed in the sandbox.
		return "", nil
	case option != "":
		name, err := locate(dir, value)
		if err != nil {
			return "", err
		}
		return line, f.read(name, constraints || option == "-c" || option == "--constraint")
	}
	match := pipRequirement().FindStringSubmatch(line)
	if match == nil {
		return "", fmt.Errorf("%s is not a requirement: write NAME==VERSION", place)
	}
	if name := nameSeparators().ReplaceAllString(strings.ToLower(match[1]), "-"); match[2] != "" {
		f.pinned[name] = true
	} else if !constraints {
		f.floating[name] = place
	}
	return line, nil
}
