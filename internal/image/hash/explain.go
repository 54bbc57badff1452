package hash

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// namedFiles is how many files of one kind of change an explanation names.
const namedFiles = 3

// Explain says why two hashes differ, one reason a line.
func (h *Hasher) Explain(before, after Inputs) []string {
	return explain(before, after, h.loadFileList)
}

// ExplainAnywhere is Explain without this host's lists of large trees, so every host gives the same words.
func ExplainAnywhere(before, after Inputs) []string {
	return explain(before, after, func(_ string, lines []string) ([]string, bool) { return lines, false })
}

// fileListLoader appends to lines the files of a tree that is too large for Inputs to list.
type fileListLoader func(id string, lines []string) (more []string, found bool)

func explain(before, after Inputs, load fileListLoader) []string {
	reasons := slices.Concat(explainKeys(before, after), explainLock(before, after), explainSteps(before, after), explainFiles(before, after, load))
	if len(reasons) == 0 {
		return []string{"the recipe changed: this version of the provider builds the same spec differently"}
	}
	return reasons
}

func explainKeys(before, after Inputs) []string {
	var reasons []string
	for _, key := range keysOfBoth(before, after) {
		was, is := before[key], after[key]
		switch {
		case was == is || strings.HasPrefix(key, treePrefix) || strings.HasPrefix(key, filePrefix) || strings.HasPrefix(key, "steps["):
		case strings.HasPrefix(key, debPrefix) || strings.HasPrefix(key, lockPrefix):
		case key == "packages" || key == "npm_global":
			reasons = append(reasons, key+": "+explainSet(strings.Fields(was), strings.Fields(is)))
		case key == "base" && before[DockerfileInput] != "" && after[DockerfileInput] != "":
			// A Dockerfile's digest is made of the inputs that the other reasons name.
		case key == DockerfileInput && was != "" && is != "":
			reasons = append(reasons, "the Dockerfile changed")
		case key == "base" || (strings.HasPrefix(key, fromPrefix) && was != "" && is != ""):
			reasons = append(reasons, fmt.Sprintf("%s: %.19s -> %.19s", key, was, is))
		case slices.Contains(plainKeys, key):
			reasons = append(reasons, fmt.Sprintf("%s: %s -> %s", key, was, is))
		default:
			reasons = append(reasons, key+" "+verb(was != "", is != ""))
		}
	}
	return reasons
}

func explainSet(before, after []string) string {
	var changes []string
	for _, name := range after {
		if !slices.Contains(before, name) {
			changes = append(changes, "+ "+name)
		}
	}
	for _, name := range before {
		if !slices.Contains(after, name) {
			changes = append(changes, "- "+name)
		}
	}
	return strings.Join(changes, ", ")
}

// explainSteps sets aside the steps that both lists start or end with, so that one new step is
// not reported as a change to all that follow it.
func explainSteps(before, after Inputs) []string {
	was, is := before.steps(), after.steps()
	for len(was) > 0 && len(is) > 0 && was[len(was)-1] == is[len(is)-1] {
		was, is = was[:len(was)-1], is[:len(is)-1]
	}
	var reasons []string
	for i := range max(len(was), len(is)) {
		if i >= len(was) || i >= len(is) || was[i] != is[i] {
			reasons = append(reasons, fmt.Sprintf("steps[%d] %s", i, verb(i < len(was), i < len(is))))
		}
	}
	return reasons
}

func (in Inputs) steps() (fingerprints []string) {
	for {
		next, ok := in[fmt.Sprintf("steps[%d]", len(fingerprints))]
		if !ok {
			return fingerprints
		}
		fingerprints = append(fingerprints, next)
	}
}

func explainFiles(before, after Inputs, load fileListLoader) []string {
	was, wasWhole := before.files(after, load)
	is, isWhole := after.files(before, load)
	if !wasWhole || !isWhole {
		return explainTrees(before, after)
	}
	byVerb := map[string][]string{}
	for file := range was.changesTo(is) {
		wasContent, _, _ := strings.Cut(file.was, " ")
		isContent, _, _ := strings.Cut(file.is, " ")
		change := verb(file.was != "", file.is != "")
		switch {
		case strings.HasSuffix(file.path, "/") && (was.holdsBelow(file.path) || is.holdsBelow(file.path)):
			continue // the directory is on both sides, and empty on only one
		case wasContent == isContent:
			change = "changed mode"
		}
		byVerb[change] = append(byVerb[change], file.path)
	}
	var changes []string
	for _, change := range []string{"changed", "changed mode", "added", "removed"} {
		switch paths := byVerb[change]; {
		case len(paths) == 1:
			changes = append(changes, paths[0]+" "+change)
		case len(paths) > namedFiles:
			changes = append(changes, fmt.Sprintf("%d files %s (%s, ...)", len(paths), change, strings.Join(paths[:namedFiles], ", ")))
		case len(paths) > 1:
			changes = append(changes, fmt.Sprintf("%d files %s (%s)", len(paths), change, strings.Join(paths, ", ")))
		}
	}
	if len(changes) == 0 {
		// The same files can be divided differently between the steps.
		return explainTrees(before, after)
	}
	return []string{strings.Join(changes, ", ")}
}

// files lists the files of in. whole is false if a tree's list is lost, unless other has the same tree.
func (in Inputs) files(other Inputs, load fileListLoader) (files fileList, whole bool) {
	var lines []string
	for path, fingerprint := range in.withPrefix(filePrefix) {
		lines = append(lines, path+"\t"+fingerprint)
	}
	for _, tree := range in.withPrefix(treePrefix) {
		id, rest, _ := strings.Cut(tree, " ")
		if strings.HasPrefix(rest, listedMark) {
			continue
		}
		var found bool
		if lines, found = load(id, lines); !found && !other.hasTree(id) {
			return nil, false
		}
	}
	return newFileList(lines), true
}

func (in Inputs) hasTree(id string) bool {
	for _, tree := range in.withPrefix(treePrefix) {
		if strings.HasPrefix(tree, id+" ") {
			return true
		}
	}
	return false
}

func explainTrees(before, after Inputs) []string {
	var reasons []string
	trees := after.withPrefix(treePrefix)
	for _, origin := range slices.Sorted(maps.Keys(trees)) {
		if id, path, _ := strings.Cut(trees[origin], " "); !before.hasTree(id) {
			reasons = append(reasons, fmt.Sprintf("%s: the files of %q changed", origin, strings.TrimPrefix(path, listedMark)))
		}
	}
	return reasons
}

func verb(was, is bool) string {
	switch {
	case !was:
		return "added"
	case !is:
		return "removed"
	default:
		return "changed"
	}
}
