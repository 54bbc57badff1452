package frontend

import (
	"bytes"
	"encoding/gob"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// runStage runs the step on mounts that are laid out as BuildKit would, and returns their root.
func runStage(t *testing.T, asked request, ignore string, files map[string]string) (root string, answered answer) {
	root = t.TempDir()
	var encoded bytes.Buffer
	require.NoError(t, gob.NewEncoder(&encoded).Encode(asked))
	testenv.WriteFiles(t, filepath.Join(root, requestDir), map[string]string{message: encoded.String(), message + ".dockerignore": ignore})
	testenv.WriteFiles(t, filepath.Join(root, contextDir), files)
	for _, dir := range []string{filesDir, answerDir} {
		require.NoError(t, os.Mkdir(filepath.Join(root, dir), 0o755))
	}
	require.NoError(t, Stage(t.Context(), root))
	require.NoError(t, gob.NewDecoder(strings.NewReader(testenv.ReadFile(t, filepath.Join(root, answerDir, message)))).Decode(&answered))
	return root, answered
}

func TestTheStepHashesAsAHostDoesAndCopiesOutWhatItHashed(t *testing.T) {
	selection := recipe.Selection{Origin: "steps[0].copy", Path: "src", Exclude: []string{"*.tmp"}}
	root, answered := runStage(t, request{Selection: selection, Hidden: []string{"src/token"}}, "**/*.log",
		map[string]string{"src/main.py": "print()", "src/a.log": "", "src/b.tmp": "", "src/token": "secret", "other": ""})
	copied, err := filepath.Glob(filepath.Join(root, filesDir, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(root, filesDir, "main.py")}, copied)

	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"src/main.py": "print()"})
	from, err := hash.OpenContext(dir, "")
	require.NoError(t, err)
	trees, err := hash.NewHasher(t.TempDir()).Select(t.Context(), from, []*recipe.Selection{&selection})
	require.NoError(t, err)
	require.Equal(t, answer{Tree: hash.Tree{Digest: trees[&selection].Digest}}, answered)
}

func TestTheStepNamesASingleFile(t *testing.T) {
	_, answered := runStage(t, request{Selection: recipe.Selection{Path: "src/main.py"}}, "", map[string]string{"src/main.py": ""})
	require.True(t, answered.Tree.OneFile)
	require.Equal(t, "main.py", answered.Tree.Entries[0].Path)
}

func TestAMistakeIsTheStepsAnswerAndNotItsFailure(t *testing.T) {
	_, answered := runStage(t, request{Selection: recipe.Selection{Origin: "steps[0].copy", Path: "absent"}}, "", map[string]string{"other": ""})
	require.Contains(t, answered.Mistake, hash.DoesNotExist)
	require.NotContains(t, answered.Mistake, "steps[0]")
}

func TestASecretsFileIsHiddenInEachContextThatHoldsIt(t *testing.T) {
	image := spec.Image{Contexts: map[string]string{"shared": "../shared"}, BuildSecrets: map[string]spec.BuildSecret{
		"a": {FromFile: "src/token"}, "b": {FromFile: "../shared/key"}, "c": {FromEnv: "TOKEN"}, "d": {FromFile: "/etc/token"},
	}}
	require.Equal(t, []string{"src/token"}, secretFiles(image, &recipe.Selection{}))
	require.Equal(t, []string{"key"}, secretFiles(image, &recipe.Selection{From: "shared"}))
}

func TestOnlyThePathsThatAreReadAreAskedFor(t *testing.T) {
	require.Equal(t, []string{"src"}, pathsOf(&recipe.Selection{Path: "src"}))
	require.Equal(t, []string{"a", "b"}, pathsOf(&recipe.Selection{Path: "Dockerfile", InPlace: []recipe.Read{{Path: "a"}, {Path: "b"}}}))
	require.Nil(t, pathsOf(&recipe.Selection{Path: "Dockerfile", InPlace: []recipe.Read{{Path: "a"}, {Path: "."}}}))
}
