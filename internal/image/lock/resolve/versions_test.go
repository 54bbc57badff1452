package resolve

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain"
)

func TestAToolOfTwoPackages(t *testing.T) {
	image, _ := spec.Parse("spec.yaml", strings.NewReader("opencode: {version: latest}\ntools: {yarn: {version: '1'}}"))
	wanted, problems := toolchain.Read(image, nil)
	require.Empty(t, problems)
	registry := map[string]string{
		"opencode-ai": `{"versions": ["1.1.0", "1.2.0", "1.4.0"], "dist-tags": {"latest": "1.4.0"}}`, spec.PluginSDK: `{"versions": ["1.1.0", "1.2.0", "1.3.0"]}`,
		"yarn": `{"versions": ["1.22.22"]}`, "@yarnpkg/cli-dist": `{"versions": ["4.9.1"], "dist-tags": {"latest": "4.9.1"}}`,
	}
	ask := func(question *recipe.Output) ([]byte, error) {
		return []byte(registry[question.Run.Args[len(question.Run.Args)-1]]), nil
	}
	chosen := map[string]lock.Choice{}
	require.NoError(t, choose(wanted, recipe.New(wanted.Outline()), ask, chosen))
	require.Equal(t, map[string]lock.Choice{"opencode": {Version: "1.2.0", Name: "latest"}, "yarn": {Version: "1.22.22"}}, chosen)
}
