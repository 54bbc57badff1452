package recipe2llb

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/buildkit/client/llb"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/tonistiigi/fsutil/types"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// settler edits the LLB of a Dockerfile, so that no instruction leaves the present time in a layer.
// BuildKit's own way rewrites every layer at each export, and gives all files one time.
type settler struct {
	*build
	// ops has the operations as they were and as they are, by digest.
	ops      map[string][]byte
	metadata map[string]*pb.OpMetadata
	done     map[string]settled
	// inImage has the operations whose layers are the image's.
	inImage map[string]bool
	// scripts is the recipe's BaseMount, and empty has the directory emptyDir.
	scripts, empty *pb.Input
}

type settled struct {
	digest string
	// commands counts those that have run in its root.
	commands int
	// dated says that its files' times come from an image or a command, and so mean something.
	dated bool
}

func (b *build) settle(ctx context.Context, base llb.State) (llb.State, error) {
	s := &settler{build: b, ops: map[string][]byte{}, metadata: map[string]*pb.OpMetadata{}, done: map[string]settled{}, inImage: map[string]bool{}}
	convert := &converter{job: b.job}
	head, err := s.load(ctx, base)
	if err != nil || head == nil {
		return base, err
	}
	if s.scripts, err = s.load(ctx, convert.source(b.job.Recipe.BaseMount.From)); err != nil {
		return base, err
	}
	if s.empty, err = s.load(ctx, convert.emptyDir()); err != nil {
		return base, err
	}
	for link := head; link != nil; link = rootOf(s.op(link.Digest)) {
		s.inImage[link.Digest] = true
	}
	if _, err := s.input(ctx, head); err != nil {
		return base, err
	}
	return s.state(head)
}

// load gives nil for a state that is empty.
func (s *settler) load(ctx context.Context, state llb.State) (*pb.Input, error) {
	definition, err := s.marshal(ctx, state)
	if err != nil || len(definition.Def) == 0 {
		return nil, err
	}
	for _, data := range definition.Def {
		s.ops[digest.FromBytes(data).String()] = data
	}
	maps.Copy(s.metadata, definition.ToPB().Metadata)
	var last pb.Op
	if err := last.UnmarshalVT(definition.Def[len(definition.Def)-1]); err != nil {
		return nil, err
	}
	return last.Inputs[0], nil
}

func (s *settler) state(head *pb.Input) (llb.State, error) {
	last, err := (&pb.Op{Inputs: []*pb.Input{head}}).Marshal()
	if err != nil {
		return llb.State{}, err
	}
	op, err := llb.NewDefinitionOp(&pb.Definition{Def: append(slices.Collect(maps.Values(s.ops)), last), Metadata: s.metadata})
	return llb.NewState(op), err
}

// input points from at the settled form of its operation.
func (s *settler) input(ctx context.Context, from *pb.Input) (result settled, err error) {
	result, found := s.done[from.Digest]
	if !found {
		if result, err = s.operation(ctx, from.Digest); err != nil {
			return result, err
		}
		s.done[from.Digest] = result
	}
	from.Digest = result.digest
	return result, nil
}

// op is a copy, which may be changed.
func (s *settler) op(name string) *pb.Op {
	op := &pb.Op{}
	_ = op.Unmarshal(s.ops[name]) // We have marshalled it ourselves.
	return op
}

func (s *settler) operation(ctx context.Context, name string) (result settled, err error) {
	op := s.op(name)
	root := rootOf(op)
	result.dated = op.GetExec() != nil || strings.HasPrefix(op.GetSource().GetIdentifier(), "docker-image://")
	dated := make([]bool, len(op.Inputs))
	for i, other := range op.Inputs {
		if other == root {
			continue
		}
		from, err := s.input(ctx, other)
		if err != nil {
			return result, err
		}
		dated[i] = from.dated
		// Another stage must not wait while stat builds the root.
		if stage, err := s.state(other); err == nil && s.op(other.Digest).GetSource() == nil {
			s.start(ctx, stage)
		}
	}
	if root != nil {
		from, err := s.input(ctx, root)
		if err != nil {
			return result, err
		}
		result.commands, dated[slices.Index(op.Inputs, root)] = from.commands, from.dated
	}
	result.dated = result.dated || slices.Contains(dated, true)
	switch {
	case op.GetExec() != nil:
		result.commands++
		s.command(ctx, op, result.commands, s.inImage[name])
	case op.GetFile() != nil:
		var clock *types.Stat
		if result.commands > 0 {
			clock = s.stat(ctx, root, recipe.Clock)
		}
		s.files(ctx, op, dated, after(clock, time.Unix(s.job.Recipe.Epoch, 0)))
	}
	data, err := op.Marshal()
	result.digest = digest.FromBytes(data).String()
	s.ops[result.digest], s.metadata[result.digest] = data, s.metadata[name]
	return result, err
}

// rootOf is the input that an operation changes, or nil.
func rootOf(op *pb.Op) *pb.Input {
	index := int64(pb.Empty)
	switch {
	case op.GetExec() != nil:
		index = op.GetExec().Mounts[0].Input
	case op.GetFile() != nil:
		index = op.GetFile().Actions[0].Input
	case op.GetMerge() != nil:
		index = op.GetMerge().Inputs[0].Input
	}
	if index < 0 || int(index) >= len(op.Inputs) {
		return nil
	}
	return op.Inputs[index]
}

// command leaves the user of another stage as it is, because only the image's is known to have setpriv.
func (s *settler) command(ctx context.Context, op *pb.Op, number int, inImage bool) {
	exec := op.GetExec()
	if !inImage && exec.Meta.Args[0] != "/bin/sh" && s.stat(ctx, rootOf(op), "/bin/sh") == nil {
		return
	}
	command := recipe.Command{Args: exec.Meta.Args, Dir: exec.Meta.Cwd, Number: number}
	if inImage {
		command.User, exec.Meta.User, exec.Meta.Cwd = exec.Meta.User, "", "/"
	}
	for _, mount := range exec.Mounts {
		if mount.MountType == pb.MountType_CACHE {
			command.Caches = append(command.Caches, mount.Dest)
		}
	}
	exec.Meta.Args = command.Settled()
	exec.Mounts = append(exec.Mounts, &pb.Mount{Input: int64(len(op.Inputs)), Dest: s.job.Recipe.BaseMount.Target, Readonly: true, Output: int64(pb.SkipOutput)})
	op.Inputs = append(op.Inputs, s.scripts)
}

// files does for an operation on files what converter.settleParents does for ours. What it copies from an input
// that is not dated gets the time now.
func (s *settler) files(ctx context.Context, op *pb.Op, dated []bool, now time.Time) {
	root := rootOf(op)
	file, inputs, epoch := op.GetFile(), int64(len(op.Inputs)), s.job.Recipe.Epoch*int64(time.Second)
	var dirs []string
	for _, action := range file.Actions {
		// An index past the inputs is that of an earlier action, and we add an input.
		for _, index := range []*int64{&action.Input, &action.SecondaryInput} {
			if *index >= inputs {
				*index++
			}
		}
		var made string
		keepsTimes := action.SecondaryInput < 0 || action.SecondaryInput >= inputs || dated[action.SecondaryInput]
		switch action := action.Action.(type) {
		case *pb.FileAction_Mkdir:
			made, action.Mkdir.Timestamp = action.Mkdir.Path, epoch
		case *pb.FileAction_Mkfile:
			made, action.Mkfile.Timestamp = action.Mkfile.Path, epoch
		case *pb.FileAction_Copy:
			if !keepsTimes {
				action.Copy.Timestamp = now.UnixNano()
			}
			// A file goes into a directory that is there, even if the destination does not end in a slash.
			if made = action.Copy.Dest; strings.HasSuffix(made, "/") || (action.Copy.Src != "/" && isDir(s.stat(ctx, root, made))) {
				dirs = append(dirs, path.Clean(made))
			}
		}
		for dir := path.Dir(path.Join("/", made)); dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	op.Inputs = append(op.Inputs, s.empty)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		last := file.Actions[len(file.Actions)-1]
		file.Actions = append(file.Actions, &pb.FileAction{
			Input: inputs + int64(len(file.Actions)), SecondaryInput: inputs, Output: last.Output,
			Action: &pb.FileAction_Copy{Copy: &pb.FileActionCopy{Src: emptyDir, Dest: dir + "/", Mode: -1, DirCopyContents: true, CreateDestPath: true, Timestamp: epoch}},
		})
		last.Output = int64(pb.SkipOutput)
	}
}

// stat builds root, and gives nil if that lacks the name. An error comes again when the image is solved.
func (s *settler) stat(ctx context.Context, root *pb.Input, name string) *types.Stat {
	if root == nil {
		return nil
	}
	state, err := s.state(root)
	if err != nil {
		return nil
	}
	files, err := s.solve(ctx, state, true)
	if err != nil || files == nil {
		return nil
	}
	entry, _ := files.StatFile(ctx, gateway.StatRequest{Path: name})
	return entry
}
