package image_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/provider"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestLifecycle(t *testing.T) {
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		t.Setenv("TF_ACC_TERRAFORM_PATH", testenv.Terraform(t))
		t.Setenv("CHECKPOINT_DISABLE", "1")
		// The library attaches the provider under an address that only Terraform assumes.
		t.Setenv("TF_ACC_PROVIDER_NAMESPACE", "hashicorp")
		if filepath.Base(testenv.Terraform(t)) == "tofu" {
			t.Setenv("TF_ACC_PROVIDER_HOST", "registry.opentofu.org")
		}
		const address = "msb_image.agent"
		context, cache := testenv.Dir(t), testenv.Dir(t)
		testenv.WriteFiles(t, context, map[string]string{"hello.txt": "one"})
		config := func(name, aliases string) string {
			return fmt.Sprintf(`
				provider "msb" {
				  msb_path         = %q
				  msb_home         = %q
				  buildkit_address = %q
				  cache_dir        = %q
				  owner            = "lifecycle"
				}
				resource "msb_image" "agent" {
				  name    = %q
				  aliases = %s
				  context = %q
				  base    = %q
				  labels  = { team = "a, \"b\" $${c}" }
				  steps   = [{ copy = "hello.txt", to = "/app/" }]
				}
				data "msb_image" "agent" { reference = msb_image.agent.reference }`,
				store.Binary, store.Home, testenv.BuildKit(t), cache, name, aliases, context, testenv.Base(t))
		}
		var reference string
		// The store must hold the resource's image under exactly these further names.
		holds := func(aliases ...string) resource.TestCheckFunc {
			return func(state *terraform.State) error {
				attributes := state.RootModule().Resources[address].Primary.Attributes
				reference = attributes["reference"]
				want := map[string]string{}
				for _, name := range append(aliases, reference) {
					want[name] = attributes["digest"]
				}
				if got := store.Images(t); !maps.Equal(want, got) {
					return fmt.Errorf("msb has %v, want %v", got, want)
				}
				return nil
			}
		}
		updates := resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{plancheck.ExpectResourceAction(address, plancheck.ResourceActionUpdate)}}

		resource.UnitTest(t, resource.TestCase{
			ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
				"msb": func() (tfprotov6.ProviderServer, error) { return provider.New("test", host.Local()).Server(), nil }, //nolint:unparam // the test library asks for this signature
			},
			Steps: []resource.TestStep{{
				Config: config("agent", "null"),
				ConfigPlanChecks: resource.ConfigPlanChecks{PreApply: []plancheck.PlanCheck{
					plancheck.ExpectKnownValue(address, tfjsonpath.New("reference"), knownvalue.StringRegexp(regexp.MustCompile(`^agent:[0-9a-f]{12}$`))),
				}},
				Check: resource.ComposeTestCheckFunc(holds(),
					resource.TestCheckResourceAttrPair("data.msb_image.agent", "digest", address, "digest"),
					resource.TestCheckResourceAttrPair("data.msb_image.agent", "source_hash", address, "source_hash"),
					resource.TestCheckResourceAttr("data.msb_image.agent", "user", "agent"),
					resource.TestCheckResourceAttr("data.msb_image.agent", "labels.team", `a, "b" ${c}`)),
			}, {
				ResourceName: address, ImportState: true, ImportStateVerify: true, ImportStateVerifyIdentifierAttribute: "reference",
				ImportStateIdFunc:       func(*terraform.State) (string, error) { return reference, nil },
				ImportStateVerifyIgnore: []string{"base_name", "build_log", "inputs", "context", "labels", "steps", "base", "holder", "pulled"},
			}, {
				Config: config("agent", `["agent:latest", "team/x:v1"]`), Check: holds("agent:latest", "team/x:v1"),
			}, {
				PreConfig: func() { testenv.WriteFiles(t, context, map[string]string{"hello.txt": "two"}) },
				Config:    config("agent", `["agent:latest"]`), ConfigPlanChecks: updates, Check: holds("agent:latest"),
			}, {
				PreConfig: func() { store.Run(t, "image", "rm", "agent:latest") },
				Config:    config("agent", `["agent:latest"]`), ConfigPlanChecks: updates, Check: holds("agent:latest"),
			}, {
				PreConfig: func() { store.Run(t, "image", "rm", "agent:latest", reference) },
				Config:    config("agent", `["agent:latest"]`), ConfigPlanChecks: updates, Check: holds("agent:latest"),
			}, {
				Config: config("team/renamed", "[]"), ConfigPlanChecks: updates, Check: holds(),
			}},
		})
		require.Empty(t, store.Images(t))
		leftovers, _ := filepath.Glob(filepath.Join(store.Home, "terraform", "images", "*"))
		require.Empty(t, leftovers)
	})
}

// foreignImage registers an image that the provider did not build.
func foreignImage(t *testing.T, store testenv.Msb, reference string) {
	store.Run(t, "load", "--quiet", "--tag", reference, "--input", tinyArchive(t))
}

func TestDrift(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(``)
	m.Apply()
	reference, hash := m.Output("reference"), m.Output("source_hash")

	foreignImage(t, m.Store, reference)
	retagged := m.Store.Images(t)[reference]
	require.Contains(t, m.Apply(), reference+" was retagged")
	require.NotEqual(t, retagged, m.Store.Images(t)[reference])
	require.Equal(t, m.Output("digest"), m.Store.Images(t)[reference])

	// The same state on a new runner.
	m.Store = testenv.NewMsb(t, testenv.MsbVersions[0])
	m.Env = append(append(m.Env, m.Store.Env()...), "XDG_CACHE_HOME="+testenv.Dir(t))
	require.Contains(t, m.Apply(), "the image is missing from msb")
	require.Equal(t, hash, m.Output("source_hash"))
	require.Equal(t, []string{reference}, m.References())
}

func TestKeepAndImport(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(`keep_on_destroy = true` + "\n" + `aliases = ["agent:latest"]`)
	m.Apply()
	reference, kept := m.Output("reference"), m.Store.Images(t)
	m.Run("destroy", "-auto-approve")
	require.Equal(t, kept, m.Store.Images(t))

	foreignImage(t, m.Store, "theirs:v1")
	require.Contains(t, m.Fail("import", "msb_image.agent", "theirs:v1"), "did not build")
	require.Contains(t, m.Fail("import", "msb_image.agent", "agent:latest"), "is an alias")
	require.Contains(t, m.Fail("import", "msb_image.agent", "absent:v1"), "msb has no image")

	m.Env = append(m.Env, "BUILDKIT_HOST=unix://"+m.Path("no-builder.sock"))
	m.image(`aliases = ["agent:latest"]`)
	m.Run("import", "msb_image.agent", reference)
	require.NotContains(t, m.Apply(), "is rebuilt")
	m.RequireEmptyPlan()
	m.Run("destroy", "-auto-approve")
	require.Equal(t, []string{"theirs:v1"}, m.References())
}

func TestOwnersShareAnImageAndNotAnAlias(t *testing.T) {
	t.Parallel()
	first := newModule(t)
	second := newModuleOn(t, first.Store)
	first.image(`aliases = ["agent:latest"]`)
	first.Apply()
	foreignImage(t, first.Store, "glue:latest")

	second.image(`aliases = ["agent:latest", "glue:latest"]`)
	testenv.RequireAll(t, second.Fail("plan"), `"agent:latest" belongs to the owner`, "msb image rm glue:latest")
	second.image(``)
	second.Apply()

	first.Run("destroy", "-auto-approve")
	second.RequireEmptyPlan()
	require.Equal(t, []string{second.Output("reference"), "glue:latest"}, second.References())

	// A replacement that creates before it destroys must not remove what it has just claimed.
	second.image(`lifecycle { create_before_destroy = true }`)
	second.Run("apply", "-auto-approve", "-replace=msb_image.agent")
	second.RequireEmptyPlan()
	second.Run("destroy", "-auto-approve")
	require.Equal(t, []string{"glue:latest"}, second.References())
}

func TestTenImagesAtOnceOnANewStore(t *testing.T) {
	t.Parallel()
	testenv.EachMsb(t, func(t *testing.T, store testenv.Msb) {
		m := newModuleOn(t, store)
		m.Write("main.tf", fmt.Sprintf(`resource "msb_image" "many" {
			count = 10
			name  = "many-${count.index}"
			base  = %q
			steps = [{ run = "echo ${count.index %% 5} >/number" }]
		}`, testenv.Base(t)))
		m.Apply()
		require.Len(t, m.References(), 10)
		require.Len(t, slices.Compact(slices.Sorted(maps.Values(store.Images(t)))), 5)
		m.RequireEmptyPlan()
		m.Run("destroy", "-auto-approve")
		require.Empty(t, m.References())
	})
}
