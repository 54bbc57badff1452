package builder

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/filesync"
	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// layoutStore is the name under which the client offers a base's OCI layout.
const layoutStore = "msb-base"

const publicRootsSecret = "msb/public-ca"

// build is the function for client.Build. It runs in our own process.
func (r Request) build(ctx context.Context, c gateway.Client) (*gateway.Result, error) {
	ui, err := dockerui.NewClient(c)
	if err != nil {
		return nil, err
	}
	if r.ask != nil {
		return gateway.NewResult(), recipe2llb.Ask(ctx, ui, r.Jobs[0], sessionSupply{r, c, r.Jobs[0]}, r.ask)
	}
	var expect func(recipe2llb.Part)
	if r.ahead != nil {
		expect = r.ahead.expect
	}
	return recipe2llb.Build(ctx, ui, expect, func(_ context.Context, platform string) (*recipe2llb.Job, recipe2llb.Supply, error) {
		job := r.Jobs[slices.IndexFunc(r.Jobs, func(job *recipe2llb.Job) bool { return job.Recipe.Platform == platform })]
		return job, sessionSupply{r, c, job}, nil
	})
}

// sessionOptions offers BuildKit the files, downloads and base on this host that build's LLB refers to.
// abort must end the build. It is called when a file no longer has the bytes that were hashed.
func (r Request) sessionOptions(downloads *http.Client, abort func(error)) (client.SolveOpt, error) {
	uploads := newUploads(downloads)
	trees, mostFiles := filesync.StaticDirSource{}, 0
	var platforms []string
	for _, job := range r.Jobs {
		platforms = append(platforms, job.Recipe.Platform)
		for selection, tree := range job.Trees {
			trees[localName(job, selection)], mostFiles = &treeFS{tree, abort}, max(mostFiles, len(tree.Entries))
		}
		for source := range recipe.Sources(job.Recipe.Steps) {
			if source.Download != nil {
				uploads.offerURL(source.Download.Digest, source.Download.URL)
			}
		}
		if r.Base.Kind == spec.FromOCILayout && r.noLayouts {
			uploads.offerFlattened(r.Base, job.Recipe.Platform)
		}
	}
	options := client.SolveOpt{Session: []session.Attachable{uploads, newFileSync(trees, mostFiles)}}
	options.FrontendAttrs = map[string]string{
		"platform":                    strings.Join(platforms, ","),
		"build-arg:SOURCE_DATE_EPOCH": strconv.FormatInt(r.Jobs[0].Recipe.Epoch, 10),
	}
	switch r.Base.Kind {
	case spec.FromRootfs:
		uploads.offerFile(r.Base.Digest, r.Base.Location)
	case spec.FromOCILayout:
		store, err := local.NewStore(r.Base.Location)
		if err != nil {
			return options, err
		}
		switch {
		case r.FillBase == nil:
		case r.noLayouts:
			if err := r.FillBase(); err != nil {
				return options, err
			}
		default:
			store = lazyStore{store, r.FillBase}
		}
		options.OCIStores = map[string]content.Store{layoutStore: store}
	}
	return options, nil
}

// localName stays the same from build to build, so that BuildKit asks only for the files that changed.
func localName(job *recipe2llb.Job, selection *recipe.Selection) string {
	key := fmt.Sprintf("%q %q %q %d", selection.From, selection.Path, selection.Exclude, selection.Mode)
	if selection.InPlace != nil {
		key += job.Recipe.Platform // a Dockerfile may read other files for each
	}
	if selection.Project != nil {
		key += string(selection.Origin)
	}
	return "files-" + lexical.Key(key)
}

type sessionSupply struct {
	request Request
	client  gateway.Client
	job     *recipe2llb.Job
}

func (s sessionSupply) Files(selection *recipe.Selection) llb.State {
	name := localName(s.job, selection)
	label := recipe.Label{Name: "send " + selection.Path, Origin: selection.Origin}
	return llb.Local(name, llb.SessionID(s.client.BuildOpts().SessionID), llb.SharedKeyHint(s.request.keys[name]), recipe2llb.VertexName(label))
}

func (sessionSupply) URL(file *recipe.Download) string { return uploadURL(file.Digest, file.URL) }

// PublicRoots travel as a secret, which is sent only to a command that runs.
func (sessionSupply) PublicRoots(target string) llb.RunOption {
	return llb.AddSecret(target, llb.SecretID(publicRootsSecret), llb.SecretFileOpt(0, 0, 0o444))
}

// Locate adds nothing: the name of the failed step tells us its line.
func (sessionSupply) Locate(strict.Path) llb.ConstraintsOpt {
	return (*llb.SourceMap)(nil).Location(nil)
}

func (s sessionSupply) Base(ctx context.Context, platform ocispec.Platform) (llb.State, *dockerspec.DockerOCIImage, error) {
	base := s.request.Base
	switch base.Kind {
	case spec.FromRegistry:
		return recipe2llb.RegistryBase(ctx, s.client, base, platform)
	case spec.FromRootfs:
		archive := llb.HTTP(uploadURL(base.Digest, ""), llb.Checksum(base.Digest), llb.Filename("rootfs"), recipe2llb.Loading(base))
		return recipe2llb.Unpack(archive, "rootfs"), &dockerspec.DockerOCIImage{}, nil
	}
	layout, err := openLayout(ctx, base, s.job.Recipe.Platform)
	if err != nil {
		return llb.State{}, nil, err
	}
	contents, err := layout.Contents(ctx)
	if err != nil {
		return llb.State{}, nil, err
	}
	image, err := recipe2llb.DecodeConfig(contents.Config)
	if err != nil {
		return llb.State{}, nil, err
	}
	if s.request.noLayouts {
		image.RootFS, image.History = ocispec.RootFS{}, nil
		return recipe2llb.Unpack(llb.HTTP(uploadURL(base.Digest, s.job.Recipe.Platform), llb.Filename("rootfs"), recipe2llb.Loading(s.job.Base)), "rootfs"), image, nil
	}
	store := llb.OCIStore(s.client.BuildOpts().SessionID, layoutStore)
	return llb.OCILayout("localhost/"+layoutStore+"@"+base.Digest.String(), store, llb.Platform(platform), recipe2llb.Loading(s.job.Base)), image, nil
}

func openLayout(ctx context.Context, base spec.Base, platform string) (oci.Image, error) {
	image, err := oci.OpenLayout(ctx, base.Location, base.Digest)
	if err != nil {
		return image, err
	}
	return image.Platform(ctx, platform)
}
