package frontend

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// refusals says what to do about the credentials in a context that its git does not track. from is empty for the main context.
func (in *invocation) refusals(ctx context.Context, open opener, from string, found []hash.Credential) []string {
	option := "context"
	if from != "" {
		option += ":" + from
	}
	// BuildKit checks a repository's address out without .git, and with nothing that is not committed.
	if _, isGit, _ := dockerui.DetectGitContext(in.ui.BuildOpts().Opts[option], nil); isGit {
		found = slices.DeleteFunc(found, func(c hash.Credential) bool { return c.LoginLine == 0 })
	}
	return hash.RefusalsIn("/", "the ignore file", func(file string) []byte {
		name := file[1:]
		// The name may be that of a directory, as .git usually is, and nothing in it is wanted.
		state, err := open(ctx, append(only([]string{name}, []string{name + "/*"}), dockerui.WithInternalName("load "+name)))
		if err != nil {
			return nil
		}
		data, err := in.readFile(ctx, *state, name)
		if err != nil {
			return nil
		}
		return data
	}, found)
}

// fileSecrets names the build secrets that come from files.
func fileSecrets(image spec.Image) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(image.BuildSecrets)), func(name string) bool { return image.BuildSecrets[name].FromFile == "" })
}

// mountSecrets puts in secretsDir those that the client has, each under its index.
type mountSecrets []string

func (names mountSecrets) SetRunOption(info *llb.ExecInfo) {
	for i, name := range names {
		llb.AddSecret(path.Join(secretsDir, strconv.Itoa(i)), llb.SecretID(name), llb.SecretOptional).SetRunOption(info)
	}
}

// refuseSecrets goes by content, because a hard link reaches BuildKit as a file of its own.
func refuseSecrets(tree *hash.Tree, dir string, names []string) error {
	for i, name := range names {
		value, _ := os.ReadFile(path.Join(dir, strconv.Itoa(i))) // The client need not have it.
		sum := sha256.Sum256(value)
		if at := slices.IndexFunc(tree.Entries, func(entry hash.Entry) bool { return entry.Sum == sum }); at >= 0 && len(value) > 0 {
			return fmt.Errorf("%q holds the value of the build secret %s: move that file out of the context, or name it in the ignore file", tree.Entries[at].Source, name)
		}
	}
	return nil
}
