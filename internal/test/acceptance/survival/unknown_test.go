package survival_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

type schemaBlock struct {
	Block struct {
		Attributes map[string]struct{ Optional, Required bool }
	}
}

// requireEveryArgument fails when the schema gains an argument that values lacks.
func requireEveryArgument(t *testing.T, schema schemaBlock, values map[string]string) {
	var arguments []string
	for name, attribute := range schema.Block.Attributes {
		if attribute.Optional || attribute.Required {
			arguments = append(arguments, name)
		}
	}
	require.ElementsMatch(t, arguments, slices.Collect(maps.Keys(values)))
}

// block writes values, each through the function change if it is one of chosen, or if none is.
func block(header string, values map[string]string, change func(string) string, chosen ...string) string {
	text := header + " {\n"
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if len(chosen) == 0 || slices.Contains(chosen, name) {
			value = change(value)
		}
		text += name + " = " + value + "\n"
	}
	return text + "}\n"
}

const later = "resource \"terraform_data\" \"later\" {}\n"

// unknown is a value that arrives only during the apply.
func unknown(value string) string { return "[" + value + `][terraform_data.later.id == "" ? 0 : 0]` }

func null(string) string { return "null" }

func TestEveryArgumentOfAnImageMayBeUnknownOrNull(t *testing.T) {
	t.Parallel()
	m, registry := newModule(t), testenv.NewRegistry(t)
	testenv.WriteFiles(t, m.Dir, map[string]string{"spec.yaml": "{}", "file": "text", "other/file": "other"})
	// « and » mark what is unknown in the case where only the inside of each value is.
	image := map[string]string{
		"name": `"agent"`, "spec_file": `"spec.yaml"`, "context": `"."`, "follow_base_tag": "true", "aliases": `[«"agent:latest"»]`, "keep_on_destroy": "false",
		"base": fmt.Sprintf("%q", "rootfs://"+testenv.SlimBase(t)), "dockerfile": `{ target = «null», args = «null», from = «null» }`, "platform": "null", "packages": "[]", "lock_file": "null",
		"apt": `{ mirror = «null», snapshot = «null», sources = «{}» }`, "tools": `{ node = «null» }`, "opencode": "null", "npm_global": "[]", "checks": `[«"test -s /a"»]`, "prebake": "{}", "npm": `{ registry = «null» }`,
		"pypi": `{ index = «"https://a.test/simple"», token_secret = «"b"» }`, "go": `{ proxy = «"https://a.test"», username = «null» }`,
		"build_secrets": `{ a = { from_file = «"other/file"», from_env = «null» } }`, "build_secrets_wo": `{ b = «"value"» }`, "contexts": `{ other = «"."» }`,
		"steps": `[«{ copy = "file", to = "/a" }», { copy = «"file"», from = «"other"», to = «"/b"», mode = «null», exclude = [«"x"»] }, { run = «"cp /run/secrets/b /c"», secrets = [«"b"»] },
			{ content = «"text"», to = «"/d"», platform = «"linux/amd64"» }]`,
		"env": `{ A = «"a"» }`, "labels": `{ a = «"a"» }`, "workdir": `"/w"`, "sudo": "false", "triggers": `{ a = «"a"» }`,
		"register": "true", "push": fmt.Sprintf(`{ repository = «%q», tags = [«"a"»], platforms = «null», compression = «"gzip"», provenance = «false», sbom = «false» }`, registry.Host+"/a"),
		"pull_from": fmt.Sprintf("%q", registry.Host+"/b"), "cache_from": fmt.Sprintf("[«%q»]", registry.Host+"/c"), "cache_to": "[]",
	}
	hash := map[string]string{"root": `"."`, "include": `[«"file"»]`, "exclude": `[«"x"»]`, "dockerignore": "true", "list_files": "true"}
	settings := map[string]string{
		"msb_path": fmt.Sprintf("%q", m.Store.Binary), "msb_home": fmt.Sprintf("%q", m.Store.Home), "owner": `"me"`, "cache_dir": fmt.Sprintf("%q", testenv.Dir(t)),
		"buildkit_address": fmt.Sprintf("%q", testenv.BuildKit(t)), "buildkit_idle_timeout": `"1m"`, "buildkit_tls": "{ server_name = «null» }",
		"host": `"local"`, "host_program": `"for-another-platform"`,
		"kubernetes": `{ image = «"pod:1"», start_timeout = «"1m"», node_selector = { a = «"b"» }, tolerations = [{ key = «"a"», value = «null» }], pull_secrets = [«"a"»] }`,
		"take_over":  "false", "ca_files": "[«null»]", "registry_auth": `[{ address = «"r.test"», username = «"u"», password = «"p"» }]`,
	}
	var schemas struct {
		Providers map[string]struct {
			Provider    schemaBlock
			Resources   map[string]schemaBlock `json:"resource_schemas"`
			DataSources map[string]schemaBlock `json:"data_source_schemas"`
		} `json:"provider_schemas"`
	}
	require.NoError(t, json.Unmarshal([]byte(m.Try("providers", "schema", "-json").Stdout), &schemas))
	ours := schemas.Providers["registry.terraform.io/msb-terraform/msb"]
	requireEveryArgument(t, ours.Resources["msb_image"], image)
	requireEveryArgument(t, ours.DataSources["msb_source_hash"], hash)
	requireEveryArgument(t, ours.Provider, settings)

	known := strings.NewReplacer("«", "", "»", "").Replace
	inside := strings.NewReplacer("«", "[", "»", strings.TrimPrefix(unknown(""), "[")).Replace
	const readImage = "data \"msb_image\" \"read\" { reference = msb_image.agent.reference }\noutput \"result\" { value = \"${data.msb_image.read.source_hash} ${data.msb_source_hash.files.hash}\" }\n"
	all := func(change func(string) string) string {
		return later + readImage + block(`provider "msb"`, settings, change) + block(`resource "msb_image" "agent"`, image, change) + block(`data "msb_source_hash" "files"`, hash, change)
	}
	var results []string
	for _, change := range []func(string) string{known, inside, func(value string) string { return unknown(known(value)) }} {
		m.Write("main.tf", all(change))
		m.Apply()
		m.RequireEmptyPlan()
		results = append(results, m.Output("result"))
		m.Run("destroy", "-auto-approve")
		require.Empty(t, m.References())
	}
	require.Len(t, slices.Compact(results), 1)

	// With all else known the plan reads the files, so each argument is also tried alone.
	alone := later
	for name := range image {
		alone += known(block(fmt.Sprintf(`resource "msb_image" "%s"`, name), image, unknown, name))
		alone += known(block(fmt.Sprintf(`resource "msb_image" "inside_%s"`, name), image, inside, name))
	}
	m.Write("main.tf", alone)
	require.Contains(t, m.Run("plan"), fmt.Sprintf("Plan: %d to add", 2*len(image)+1))

	optional := slices.DeleteFunc(slices.Collect(maps.Keys(image)), func(name string) bool { return name == "name" || name == "base" || name == "sudo" })
	m.Write("main.tf", readImage+block(`provider "msb"`, settings, null)+block(`resource "msb_image" "agent"`, image, null, optional...)+block(`data "msb_source_hash" "files"`, hash, null))
	m.Apply()
	m.RequireEmptyPlan()
}
