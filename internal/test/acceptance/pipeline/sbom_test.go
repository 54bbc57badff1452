package pipeline_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/package-url/packageurl-go"
	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// packagesIn lists the packages of an SBOM with that type of URL, as NAME VERSION.
func packagesIn(t *testing.T, sbom, kind string) (packages []string) {
	document, err := spdxjson.Read(strings.NewReader(sbom))
	require.NoError(t, err)
	for _, p := range document.Packages {
		for _, reference := range p.PackageExternalReferences {
			if url, err := packageurl.FromString(reference.Locator); err == nil && url.Type == kind {
				packages = append(packages, p.PackageName+" "+url.Version)
			}
		}
	}
	return slices.Sorted(slices.Values(packages))
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n"))
}

// withPackages has a locked tool of each kind, an npm tree, and a package that a step removes again.
func withPackages(t *testing.T) *host {
	h := newHost(t)
	h.Write("agent.yaml", "base: "+testenv.Base(t)+`
lock_file: agent.lock.json
packages: [jq, tree]
tools: {uv: {version: 0.12.21, source: conda-forge, mirror: "`+testenv.CondaChannel(t)+`"}, pnpm: {version: 12.30.1}}
prebake: {app: {dependencies: {"@sindresorhus/is": 4.6.0, cross-spawn: 7.0.3}}}
steps: [{run: "dpkg --purge tree; rm -r /opt/msb/prebake/app/node_modules/isexe"}]`)
	return h
}

func TestTheSBOMIsWhatTheImageHolds(t *testing.T) {
	t.Parallel()
	h, registry := withPackages(t), testenv.NewRegistry(t)
	testenv.RequireAll(t, h.lock(), "+ npm which 2.", "+ conda uv 0.12.21-", "+ tool @pnpm/exe.linux-", "changes to debs that only the build uses: ")
	require.NotContains(t, h.Read("agent.lock.json"), "://")
	plain := h.build("--register", "--push", registry.Host+"/agent", "--provenance")
	sbom := h.succeed("sbom", plain.Reference)
	require.Equal(t, sortedLines(h.InImage(plain.Reference, `dpkg-query --show --showformat '${Package} ${Version}\n'`)), packagesIn(t, sbom, "deb"))
	require.Equal(t, sortedLines(h.InImage(plain.Reference,
		`cd /opt/msb; jq -r '.name + " " + .version' pnpm/package.json prebake/app/node_modules/{[a-z]*,@*/*}/package.json`)), packagesIn(t, sbom, "npm"))
	require.Equal(t, []string{"uv 0.12.21"}, packagesIn(t, sbom, "generic"))
	require.Regexp(t, `(?s)"name": "jq",[^}]*"licenseDeclared": "[^"]*MIT`, sbom)
	require.Contains(t, packagesIn(t, sbom, "conda"), "uv 0.12.21")
	require.Contains(t, sbom, `"pkg:npm/%40sindresorhus/is@4.6.0"`)

	offline := newHostOn(t, h.Store)
	offline.Dir, offline.Env = h.Dir, append(offline.Env, noBuilder)
	attested := offline.build("--push", registry.Host+"/agent", "--provenance", "--sbom", "--tag", "latest")
	require.NotEqual(t, plain.RepoDigest, attested.RepoDigest)
	require.Equal(t, attested.RepoDigest, offline.build("--push", registry.Host+"/agent", "--provenance", "--sbom").RepoDigest)
	manifest, err := crane.Manifest(registry.Host + "/agent:latest")
	require.NoError(t, err)
	var index struct{ Manifests []struct{ Digest string } }
	require.NoError(t, json.Unmarshal(manifest, &index))
	require.Len(t, index.Manifests, 2)
	statements, err := crane.Manifest(registry.Host + "/agent@" + index.Manifests[1].Digest)
	require.NoError(t, err)
	testenv.RequireAll(t, string(statements), "https://slsa.dev/provenance/", "https://spdx.dev/Document")
	require.Equal(t, packagesIn(t, sbom, "deb"), packagesIn(t, offline.succeed("sbom", attested.RepoDigest), "deb"))

	for piece, wanted := range map[string]string{`"checksum": "sha512-`: "tools.pnpm: the step", `"integrity": "sha512-`: "EINTEGRITY"} {
		other, locked := newHost(t), h.Read("agent.lock.json")
		at := strings.Index(locked, piece) + len(piece)
		other.Write("agent.yaml", h.Read("agent.yaml"))
		other.Write("agent.lock.json", locked[:at]+"AAAA"+locked[at+4:])
		require.Contains(t, other.failBuild(), wanted)
	}
}

// releasesIn gives where an SBOM has found each package with a version, by its kind, name and version.
func releasesIn(t *testing.T, sbom string) map[string]string {
	document, err := spdxjson.Read(strings.NewReader(sbom))
	require.NoError(t, err)
	releases := map[string]string{}
	for _, p := range document.Packages {
		for _, reference := range p.PackageExternalReferences {
			if url, err := packageurl.FromString(reference.Locator); err == nil && url.Version != "" && url.Type != "generic" && url.Type != "oci" {
				releases[strings.ToLower(url.Type+" "+url.Namespace+" "+url.Name+" "+url.Version)] = p.PackageSourceInfo
			}
		}
	}
	return releases
}

func TestSyftFindsNothingThatTheSBOMLacks(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs syft, and builds an image for each language")
	conda := func(version string) string {
		return fmt.Sprintf("{version: %s, source: conda-forge, mirror: %q}", version, testenv.CondaChannel(t))
	}
	for kind, spec := range map[string]string{
		"npm":    agentSpec(t),
		"pypi":   "tools: {poetry: " + conda("2.3.2") + "}\n",
		"golang": "tools: {go: " + conda("1.26.3") + "}\nprebake: {app: {lockfile: go.sum}}\nsteps: [{copy: ., to: .}, {run: go build -o app ., user: agent}]\n",
		"cargo":  "tools: {rust: " + conda("1.96.0") + ", uv: " + conda("0.12.21") + "}\n",
	} {
		t.Run(kind, func(t *testing.T) {
			h := newHost(t)
			h.Write("agent.yaml", spec+"base: "+testenv.Base(t))
			h.Write("go.mod", "module a.test/app\n\ngo 1.22.0\n")
			h.Write("a.go", "package main\n\nimport \"github.com/google/uuid\"\n\nfunc main() { uuid.New() }\n")
			require.NoError(t, h.Command("go", "get", "github.com/google/uuid@v1.6.0").Run())
			h.build("--output", "../image.tar")
			scan := h.Command(testenv.Tool(t, "bin/syft"), "scan", "oci-archive:../image.tar", "--output", "spdx-json")
			scan.Env = append(scan.Env, "SYFT_CHECK_FOR_APP_UPDATE=false")
			ours, theirs := releasesIn(t, h.succeed("sbom", "../image.tar")), releasesIn(t, testenv.Run(t, scan).Stdout)
			t.Logf("ours has %d releases, and syft's %d", len(ours), len(theirs))
			assert.True(t, slices.ContainsFunc(slices.Collect(maps.Keys(theirs)), func(release string) bool { return strings.HasPrefix(release, kind) }))
			for release := range theirs {
				assert.Contains(t, ours, release)
			}
			for release, place := range ours {
				if _, found := theirs[release]; !found {
					assert.Regexp(t, `/conda-meta/|\.(whl|zip|crate)$`, place, release)
				}
			}
		})
	}
}

func TestOtherProgramsReadTheSBOM(t *testing.T) {
	testenv.OnlyInSoak(t, "it installs syft, cosign and buildx")
	t.Parallel()
	h, registry := withPackages(t), testenv.NewRegistry(t)
	h.lock()
	h.image(`push = { repository = %q, sbom = true }`, registry.Host+"/agent")
	pushed := h.apply()
	run := func(program string, args ...string) string {
		cmd := h.Command(testenv.Tool(t, "bin/"+program), args...)
		cmd.Env = append(cmd.Env, "SYFT_CHECK_FOR_APP_UPDATE=false")
		result := testenv.Run(t, cmd)
		require.Zero(t, result.Status, result.Stderr)
		return result.Stdout
	}
	ours := h.succeed("sbom", pushed.RepoDigest)

	assert.JSONEq(t, ours, run("docker-buildx", "imagetools", "inspect", pushed.RepoTag, "--format", "{{json .SBOM.SPDX}}"))
	var envelope struct{ Payload string }
	require.NoError(t, json.Unmarshal([]byte(run("cosign", "download", "attestation", "--predicate-type", "spdxjson", pushed.RepoTag)), &envelope))
	payload, err := base64.StdEncoding.DecodeString(envelope.Payload)
	require.NoError(t, err)
	var statement struct{ Predicate json.RawMessage }
	require.NoError(t, json.Unmarshal(payload, &statement))
	assert.JSONEq(t, ours, string(statement.Predicate))

	h.Write("sbom.json", ours)
	read, scanned := run("syft", "convert", "sbom.json", "--output", "spdx-json"), run("syft", "scan", "registry:"+pushed.RepoTag, "--output", "spdx-json")
	for _, kind := range []string{"deb", "npm"} {
		require.NotEmpty(t, packagesIn(t, ours, kind))
		assert.Equal(t, packagesIn(t, ours, kind), packagesIn(t, read, kind), "as syft reads ours")
		assert.Equal(t, packagesIn(t, ours, kind), packagesIn(t, scanned, kind), "as syft scans the image")
	}
}
