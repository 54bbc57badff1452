package image_test

import (
	"fmt"
	"strings"

	"github.com/package-url/packageurl-go"
	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/stretchr/testify/require"
)

// requireSetsRepeat fetches the sets again, because they see the image's variables, and expects the same layers.
func (m *module) requireSetsRepeat() {
	m.t.Helper()
	config, before := m.Read("main.tf"), m.Output("reference")
	if !strings.Contains(config, "env     = {") {
		config = strings.Replace(config, "\n", "\nenv     = {}\n", 1)
	}
	m.Write("main.tf", strings.Replace(config, "env     = {", "env     = { AGAIN = 1,", 1))
	m.Apply()
	require.NotEqual(m.t, before, m.Output("reference"))
	require.True(m.t, m.ran("prebake "))
	require.Contains(m.t, m.buildLog(), ": sent 0 of ")
}

// sbom has a line of KIND NAME VERSION LICENCE PLACE for each package.
func (m *module) sbom() string {
	m.t.Helper()
	ended := m.CLI("sbom", m.Output("reference"))
	require.Zero(m.t, ended.Status, ended.Stderr)
	document, err := spdxjson.Read(strings.NewReader(ended.Stdout))
	require.NoError(m.t, err)
	var lines strings.Builder
	for _, p := range document.Packages[1:] {
		url, err := packageurl.FromString(p.PackageExternalReferences[0].Locator)
		require.NoError(m.t, err)
		fmt.Fprintln(&lines, url.Type, p.PackageName, p.PackageVersion, p.PackageLicenseDeclared, strings.TrimPrefix(p.PackageSourceInfo, "found in "))
	}
	return lines.String()
}
