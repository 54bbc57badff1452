package recipe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// FuzzSpec shows that any file is refused with its name, or gives one recipe that stays in its context.
func FuzzSpec(f *testing.F) {
	ready, err := filepath.Glob("../../../images/*.yaml")
	require.NoError(f, err)
	for _, file := range ready {
		text, err := os.ReadFile(file)
		require.NoError(f, err)
		f.Add(text)
	}
	f.Add([]byte("steps: [&a {copy: a/../b, to: ~/x, mode: 0600, exclude: ['!a']}, {<<: *a, from: c}]\ncontexts: {c: ..}"))
	f.Add([]byte("apt: {sources: {a: {url: 'http://a.test', suites: [./], key_file: k}}}\nprebake: {a: {package_json: p, lockfile: l}}"))
	f.Add([]byte("base: dockerfile://D\ndockerfile: {args: {A: b}}\nsteps: [{run: a, cache: [/c], env: {A: b}}]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		image, doc := spec.Parse("spec.yaml", bytes.NewReader(text))
		// A plan reads the files of a spec that has mistakes too, to report all at once.
		made := New(image)
		if doc.Add(image.Validate(nil)); len(doc.Problems) > 0 {
			require.True(t, strings.HasPrefix(doc.Problems.Error(), "spec.yaml:"), doc.Problems.Error())
			return
		}
		first, err := json.Marshal(made)
		require.NoError(t, err)
		again, err := json.Marshal(New(image))
		require.NoError(t, err)
		require.Equal(t, string(first), string(again))
		for _, selection := range made.Selections() {
			require.True(t, filepath.IsLocal(selection.Path), selection.Path)
		}
	})
}

// FuzzText shows that a user's text is refused, or is a whole argument or variable and part of no script.
func FuzzText(f *testing.F) {
	for _, text := range []string{"plain", `"'`, "${HOME}", "$(id)", "`id`", "a,b", "a:b", "a\nb", "-rf", "--", "a b", "a\\", "é", "\x00", "\xff", "a=b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text += "z" // so that no path is cleaned to another
		for wanted, image := range map[string]spec.Image{
			"V=" + text:  {Steps: []spec.Step{{Run: "x", Env: map[string]string{"V": text}}}},
			"/w-" + text: {Workdir: "/w-" + text},
			text:         {Packages: []string{text}},
		} {
			if len(image.Validate(nil)) > 0 || (image.Workdir != "" && filepath.Clean(wanted) != wanted) {
				continue
			}
			made, found := New(image), false
			for _, step := range made.Steps {
				found = found || slices.Contains(step.Run.Args, wanted) || slices.Contains(step.Run.Env, wanted)
			}
			require.True(t, found, wanted)
			for source := range Sources(made.Steps) {
				for _, script := range source.Texts {
					if strings.HasSuffix(script.Path, ".sh") {
						folder := cmp.Or(map[string]string{"login-path.sh": "guest", "step.sh": "build/step"}[script.Path], "build")
						require.Equal(t, images.Script(folder+"/"+script.Path), script.Content)
					}
				}
			}
		}
	})
}
