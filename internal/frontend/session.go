package frontend

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/tonistiigi/fsutil"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

// SolveOptions is the client's half of Build: the files, downloads and base that its LLB refers to.
// abort must end the build. It is called when a file no longer has the bytes that were hashed.
func (j *Job) SolveOptions(downloads *http.Client, abort func(error)) (client.SolveOpt, error) {
	uploads := newUploads(downloads)
	options := client.SolveOpt{
		LocalMounts: map[string]fsutil.FS{},
		Session:     []session.Attachable{uploads},
		FrontendAttrs: map[string]string{
			"platform":                    j.Recipe.Platform,
			"build-arg:SOURCE_DATE_EPOCH": strconv.FormatInt(j.Recipe.Epoch, 10),
		},
	}
	for source := range recipe.Sources(j.Recipe.Steps) {
		switch {
		case source.Context != nil:
			options.LocalMounts[localName(source.Context)] = newTreeFS(j.Trees[source.Context], abort)
		case source.Download != nil:
			uploads.offerURL(source.Download.Digest, source.Download.URL)
		}
	}
	switch j.Base.Kind {
	case spec.FromRootfs:
		uploads.offerFile(j.Base.Digest, j.Base.Location)
	case spec.FromOCILayout:
		store, err := local.NewStore(j.Base.Location)
		if err != nil {
			return options, err
		}
		options.OCIStores = map[string]content.Store{layoutStore: store}
	}
	return options, nil
}

// localName stays the same from build to build, so that BuildKit asks only for the files that changed.
func localName(selection *recipe.Selection) string {
	return "files-" + hostfile.Key(fmt.Sprintf("%q %q %d", selection.Path, selection.Exclude, selection.Mode))
}
