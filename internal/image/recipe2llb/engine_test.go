package recipe2llb

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/containerd/containerd/v2/pkg/archive"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"
	"github.com/tonistiigi/fsutil"
	copyfs "github.com/tonistiigi/fsutil/copy"
	"github.com/tonistiigi/fsutil/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type buildFunc = func(context.Context, llb.State) (lister, error)

// onBuildKit gives test the real daemon, in one build.
func onBuildKit(t *testing.T, test func(buildFunc)) {
	c, err := client.New(t.Context(), testenv.BuildKit(t))
	require.NoError(t, err)
	defer c.Close()
	connected, done, ended := make(chan gateway.Client), make(chan struct{}), make(chan error, 1)
	go func() {
		_, err := c.Build(t.Context(), client.SolveOpt{}, "", func(_ context.Context, c gateway.Client) (*gateway.Result, error) {
			connected <- c
			<-done
			return gateway.NewResult(), nil
		}, nil)
		ended <- err
	}()
	select {
	case err := <-ended:
		t.Fatal(err)
	case c := <-connected:
		defer func() { close(done); <-ended }()
		test(func(ctx context.Context, state llb.State) (lister, error) {
			definition, err := state.Marshal(ctx)
			if err != nil {
				return nil, err
			}
			result, err := c.Solve(ctx, gateway.SolveRequest{Definition: definition.ToPB(), Evaluate: true})
			if err != nil {
				return nil, err
			}
			return result.SingleRef()
		})
	}
}

// engine carries out file operations, diffs and merges in this process, with the libraries that
// BuildKit uses for them, and many times faster.
type engine struct {
	dir string
	ops map[string]*pb.Op
	// built has the directory of each operation.
	built map[string]string
	made  int
}

func newEngine(dir string) *engine {
	return &engine{dir: dir, ops: map[string]*pb.Op{}, built: map[string]string{}}
}

func (e *engine) build(ctx context.Context, state llb.State) (lister, error) {
	definition, err := state.Marshal(ctx)
	if err != nil || len(definition.Def) == 0 {
		return nil, err
	}
	var op *pb.Op
	for _, data := range definition.Def {
		op = &pb.Op{}
		if err := op.UnmarshalVT(data); err != nil {
			return nil, err
		}
		e.ops[digest.FromBytes(data).String()] = op
	}
	dir, err := e.result(ctx, op.Inputs[0])
	return directory(dir), err
}

func (e *engine) result(ctx context.Context, of *pb.Input) (string, error) {
	if dir, done := e.built[of.Digest]; done {
		return dir, nil
	}
	e.made++
	op, dir := e.ops[of.Digest], filepath.Join(e.dir, strconv.Itoa(e.made))
	err := os.Mkdir(dir, 0o755)
	if op.GetMerge() != nil {
		for _, input := range op.Inputs {
			err = errors.Join(err, e.layOver(ctx, dir, input))
		}
	}
	for i, action := range op.GetFile().GetActions() {
		if i == 0 && action.Input >= 0 {
			err = errors.Join(err, e.layOver(ctx, dir, op.Inputs[action.Input]))
		}
		if err == nil {
			err = e.act(ctx, dir, op, action)
		}
	}
	if err == nil {
		e.built[of.Digest] = dir
	}
	return dir, err
}

// layOver applies a result to dir as a layer of an image is applied.
func (e *engine) layOver(ctx context.Context, dir string, input *pb.Input) error {
	op := e.ops[input.Digest]
	if op.GetDiff() == nil {
		from, err := e.result(ctx, input)
		if err != nil {
			return err
		}
		return copyfs.Copy(ctx, from, "/", dir, "/", copyfs.WithCopyInfo(copyfs.CopyInfo{CopyDirContents: true, AlwaysReplaceExistingDestPaths: true}))
	}
	lower, lowerErr := e.result(ctx, op.Inputs[0])
	upper, upperErr := e.result(ctx, op.Inputs[1])
	if err := errors.Join(lowerErr, upperErr); err != nil {
		return err
	}
	layer := archive.Diff(ctx, lower, upper)
	defer layer.Close()
	_, err := archive.Apply(ctx, dir, layer)
	return err
}

func (e *engine) act(ctx context.Context, dir string, op *pb.Op, action *pb.FileAction) error {
	own := func(name string, owner *pb.ChownOpt) error {
		return os.Lchown(name, int(owner.GetUser().GetByID()), int(owner.GetGroup().GetByID()))
	}
	switch action := action.Action.(type) {
	case *pb.FileAction_Mkdir:
		name := filepath.Join(dir, action.Mkdir.Path)
		return errors.Join(os.Mkdir(name, 0), os.Chmod(name, fs.FileMode(action.Mkdir.Mode)), own(name, action.Mkdir.Owner))
	case *pb.FileAction_Mkfile:
		name := filepath.Join(dir, action.Mkfile.Path)
		return errors.Join(os.WriteFile(name, action.Mkfile.Data, fs.FileMode(action.Mkfile.Mode)), own(name, action.Mkfile.Owner))
	case *pb.FileAction_Symlink:
		name := filepath.Join(dir, action.Symlink.Newpath)
		return errors.Join(os.Symlink(action.Symlink.Oldpath, name), own(name, action.Symlink.Owner))
	case *pb.FileAction_Rm:
		return os.RemoveAll(filepath.Join(dir, action.Rm.Path))
	}
	from, err := e.result(ctx, op.Inputs[action.SecondaryInput])
	if err != nil {
		return err
	}
	asked := action.GetCopy()
	// The time counts: a diff compares the contents of two files only if their times are whole seconds.
	created := time.Unix(0, asked.Timestamp)
	options := []copyfs.Opt{copyfs.WithCopyInfo(copyfs.CopyInfo{CopyDirContents: asked.DirCopyContents, Utime: &created})}
	if asked.Owner != nil {
		options = append(options, copyfs.WithChown(int(asked.Owner.User.GetByID()), int(asked.Owner.Group.GetByID())))
	}
	return copyfs.Copy(ctx, from, asked.Src, dir, asked.Dest, options...)
}

type directory string

func (d directory) ReadDir(_ context.Context, asked gateway.ReadDirRequest) (stats []*types.Stat, err error) {
	entries, err := os.ReadDir(filepath.Join(string(d), asked.Path))
	for _, entry := range entries {
		stat, err := fsutil.Stat(filepath.Join(string(d), asked.Path, entry.Name()))
		if err != nil {
			return nil, err
		}
		stats = append(stats, stat)
	}
	return stats, err
}

func (d directory) ReadFile(_ context.Context, asked gateway.ReadRequest) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(d), asked.Filename))
}
