package project_test

import (
	"io/fs"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/project"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// files is a context in memory. Package hash tries whole projects on a real one.
type files map[string]string

func (f files) Read(name string) ([]byte, error) {
	text, found := f[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	return []byte(text), nil
}

func (f files) Find(dir string, patterns []string) (names []string, _ error) {
	for name := range f {
		if matches, _ := path.Match(path.Join(dir, patterns[0]), name); matches {
			names = append(names, name)
		}
	}
	return names, nil
}

var npm = recipe.Project{Dir: "app", Manifest: "app/package.json", Lockfile: "app/package-lock.json"}

func TestOnlyTheSettingsThatShapeTheTreeAreTaken(t *testing.T) {
	const want = "legacy-peer-deps=true\nomit[]=dev\nomit[]=peer\n"
	for _, npmrc := range []string{
		want,
		"\ufeff; a comment\r\nomit[] = dev\r\nlegacy-peer-deps = false\r\nomit[]=\"peer\"\r\nlegacy-peer-deps = true # why\r\n",
		"//r.test/:_authToken=hunter2\n_auth=hunter2\nregistry=https://me:hunter2@r.test\nforce=${HUNTER2}\nlegacy-peer-deps\nomit[]=dev\nomit[]=peer\nfund=false",
	} {
		inputs, err := project.Read(npm, files{npm.Manifest: "{}", npm.Lockfile: `{"packages": {}}`, "app/.npmrc": npmrc})
		require.NoError(t, err)
		assert.Equal(t, map[string][]byte{"app/.npmrc": []byte(want)}, inputs.Texts)
	}
}

func TestEachSpellingOfWorkspacesFindsTheSameManifests(t *testing.T) {
	for _, workspaces := range []string{`["packages/*"]`, `["./packages/*/"]`, `{"packages": ["packages/*"]}`, `["packages/a", "packages/*"]`} {
		inputs, err := project.Read(npm, files{
			npm.Manifest: `{"workspaces": ` + workspaces + `}`, npm.Lockfile: `{"packages": {"packages/a": {}}}`,
			"app/packages/a/package.json": `{"scripts": {"prepare": "tsc"}}`, "app/packages/a/index.js": "",
		})
		require.NoError(t, err)
		assert.Equal(t, project.Inputs{Texts: map[string][]byte{"app/packages/a/package.json": []byte(`{"msbWorkspace":true}`)}}, inputs, workspaces)
	}
}

func TestNothingOutsideTheContextIsNamed(t *testing.T) {
	for _, outside := range []string{"../../up", "/etc"} {
		from := files{
			npm.Manifest: `{"dependencies": {"a": "file:` + outside + `"}}`, npm.Lockfile: `{"packages": {}}`,
			"app/pnpm-lock.yaml": "lockfileVersion: '9.0'\n    resolution: {directory: " + outside + ", type: directory}\n",
			"app/uv.lock":        "[[package]]\nsource = { editable = \"" + outside + "\" }\n", "app/pyproject.toml": "",
		}
		for _, asked := range []recipe.Project{
			npm, {Dir: "app", Manager: spec.PNPMManager, Lockfile: "app/pnpm-lock.yaml"}, {Dir: "app", Manager: spec.UVManager, Lockfile: "app/uv.lock"},
		} {
			_, err := project.Read(asked, from)
			assert.ErrorContains(t, err, `depends on "`+outside+`", which is outside the context`, asked.Lockfile)
		}
	}
}
