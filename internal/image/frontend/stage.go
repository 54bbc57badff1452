package frontend

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/frontend/dockerui"
	"golang.org/x/sync/errgroup"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The frontend cannot mount a context, so it runs itself as a build step that can. That step
// selects and hashes with the code that a host uses, and copies out exactly what it hashed.
const (
	// Program is the frontend's path in its image, and StageCommand the argument that makes it that step.
	Program      = "/msb-frontend"
	StageCommand = "stage"

	contextDir = "/context"
	requestDir = "/request"
	filesDir   = "/files"
	answerDir  = "/answer"
	secretsDir = "/secrets"
	message    = "message"

	parallelStages = 4
)

// request and answer travel as gob, which keeps the fields that a recipe's JSON leaves out.
type request struct {
	Selection recipe.Selection
	Hidden    []string
	// Secrets names the build secrets that come from files. Those that the client has are in secretsDir.
	Secrets []string
}

type answer struct {
	// Tree lists its entries only if it is one file.
	Tree    hash.Tree
	Mistake string
	// Credentials are refused unless git tracks them, which the step cannot see.
	Credentials []hash.Credential
}

type staged struct {
	state llb.State
	tree  *hash.Tree
}

// stageAll reports the mistakes of all the selections together.
func (in *invocation) stageAll(ctx context.Context, selections []*recipe.Selection) (map[*recipe.Selection]*staged, error) {
	results, failures := make([]*staged, len(selections)), make([]error, len(selections))
	var stages errgroup.Group
	stages.SetLimit(parallelStages)
	for i, selection := range selections {
		stages.Go(func() error {
			open, ignore, err := in.contextOf(ctx, selection)
			if err == nil {
				results[i], err = in.stage(ctx, open, ignore, selection)
			}
			failures[i] = err
			return nil
		})
	}
	_ = stages.Wait()
	files := map[*recipe.Selection]*staged{}
	var problems strict.Problems
	for i, selection := range selections {
		if files[selection] = results[i]; failures[i] != nil {
			problems.Addf(selection.Origin, "%v", failures[i])
		}
	}
	return files, problems.Err()
}

func (in *invocation) stage(ctx context.Context, open opener, ignore []byte, selection *recipe.Selection) (*staged, error) {
	asked := request{Selection: *selection, Hidden: secretFiles(in.image, selection), Secrets: fileSecrets(in.image)}
	// What will be left out is not sent to the builder at all.
	ignored, err := hash.IgnorePatterns(ignore)
	if err != nil {
		return nil, err
	}
	if selection.Project != nil {
		ignored = append(ignored, "**/node_modules", "**/.git")
	}
	source, err := open(ctx, only(pathsOf(selection), slices.Concat(hash.Unsent(ignored, selection.Path, selection.Exclude), asked.Hidden)))
	if err != nil {
		return nil, err
	}
	self, err := in.self()
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(asked); err != nil {
		return nil, err
	}
	created := llb.WithCreatedTime(time.Unix(recipe.Epoch, 0))
	given := llb.Mkfile(message, 0o644, encoded.Bytes(), created).Mkfile(message+".dockerignore", 0o644, ignore, created)
	step := self.Run(llb.Args([]string{Program, StageCommand}), llb.Platform(in.ui.BuildPlatforms[0]), llb.Network(llb.NetModeNone),
		llb.WithCustomName(string(selection.Origin)+": hash "+selection.Path),
		llb.AddMount(contextDir, *source, llb.Readonly),
		llb.AddMount(requestDir, llb.Scratch().File(given, dockerui.WithInternalName("describe the selection")), llb.Readonly),
		llb.AddMount("/tmp", llb.Scratch(), llb.Tmpfs()), mountSecrets(asked.Secrets))
	files, reply := step.AddMount(filesDir, llb.Scratch()), step.AddMount(answerDir, llb.Scratch())
	data, err := in.readFile(ctx, reply, message)
	if err != nil {
		return nil, err
	}
	var answered answer
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&answered); err != nil {
		return nil, err
	}
	if answered.Mistake != "" {
		return nil, errors.New(answered.Mistake)
	}
	if refusals := in.refusals(ctx, open, selection.From, answered.Credentials); refusals != nil {
		return nil, errors.New(strings.Join(refusals, "\n"))
	}
	return &staged{state: files, tree: &answered.Tree}, nil
}

// secretFiles is the files of build secrets that lie in the context that selection reads.
func secretFiles(image spec.Image, selection *recipe.Selection) (files []string) {
	for _, name := range slices.Sorted(maps.Keys(image.BuildSecrets)) {
		file, err := filepath.Rel(cmp.Or(image.Contexts[selection.From], "."), image.BuildSecrets[name].FromFile)
		if err == nil && file != "." && filepath.IsLocal(file) {
			files = append(files, file)
		}
	}
	return files
}

// pathsOf is nil for the whole context.
func pathsOf(selection *recipe.Selection) []string {
	paths := []string{selection.Path}
	if selection.InPlace != nil {
		paths = nil
		for _, read := range selection.InPlace {
			paths = append(paths, read.Path)
		}
	}
	if slices.Contains(paths, ".") || selection.Project != nil {
		return nil
	}
	return paths
}

// self is the frontend's own image. BuildKit before 0.11 tells only its name.
func (in *invocation) self() (llb.State, error) {
	if c, ok := in.client.(interface{ CurrentFrontend() (*llb.State, error) }); ok {
		switch state, err := c.CurrentFrontend(); {
		case err != nil:
			return llb.State{}, err
		case state != nil:
			return *state, nil
		}
	}
	return llb.Image(in.ui.BuildOpts().Opts["source"], llb.Platform(in.ui.BuildPlatforms[0])), nil
}

// Stage is the step itself. root is where its mounts are.
func Stage(ctx context.Context, root string) error {
	data, err := os.ReadFile(path.Join(root, requestDir, message))
	if err != nil {
		return err
	}
	var asked request
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&asked); err != nil {
		return err
	}
	var answered answer
	tree, credentials, err := asked.selectFiles(ctx, root)
	answered.Credentials = credentials
	if err != nil {
		answered.Mistake = err.Error()
	} else {
		if omissions := tree.Omissions(); omissions != "" {
			fmt.Println(omissions) // into the build's log
		}
		if err := tree.CopyTo(path.Join(root, filesDir)); err != nil {
			return err
		}
		if answered.Tree = (hash.Tree{Digest: tree.Digest, OneFile: tree.OneFile}); tree.OneFile {
			answered.Tree.Entries = tree.Entries
		}
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(answered); err != nil {
		return err
	}
	return os.WriteFile(path.Join(root, answerDir, message), encoded.Bytes(), 0o644)
}

func (r *request) selectFiles(ctx context.Context, root string) (*hash.Tree, []hash.Credential, error) {
	from, err := hash.OpenContext(path.Join(root, contextDir), path.Join(root, requestDir, message))
	if err != nil {
		return nil, nil, err
	}
	for _, file := range r.Hidden {
		from.Hide(path.Join(root, contextDir, file))
	}
	unnamed := r.Selection
	unnamed.Origin = "" // the frontend puts it before the mistake
	trees, err := hash.NewHasher(path.Join(root, "tmp", "cache")).Select(ctx, from, []*recipe.Selection{&unnamed})
	if err != nil {
		return nil, nil, err
	}
	tree := trees[&unnamed]
	if err := refuseSecrets(tree, path.Join(root, secretsDir), r.Secrets); err != nil {
		return nil, nil, err
	}
	credentials, err := from.Credentials(&r.Selection, tree)
	return tree, credentials, err
}
