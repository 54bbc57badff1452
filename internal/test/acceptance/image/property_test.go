package image_test

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// copyJob hashes the recipe's copy step alone, on a base small enough to build a hundred times.
func copyJob(t *testing.T, cache, dir string) *recipe2llb.Job {
	base := testenv.Tar(t, map[string]string{"usr/bin/apt-get": ""})
	job := &recipe2llb.Job{
		Recipe: recipe.New(spec.Image{Steps: []spec.Step{{Copy: ".", To: "/copied", Exclude: []string{"**/*.log"}}}}),
		Base:   spec.Base{Kind: spec.FromRootfs, Location: filepath.Join(cache, "base.tar"), Digest: digest.FromBytes(base)},
	}
	require.NoError(t, os.WriteFile(job.Base.Location, base, 0o600))
	job.Recipe.Steps = job.Recipe.Steps[len(job.Recipe.Steps)-1:]
	from, err := hash.OpenContext(dir, "")
	require.NoError(t, err)
	job.Trees, err = hash.NewHasher(cache).Select(t.Context(), from, job.Recipe.Selections())
	require.NoError(t, err)
	job.SourceHash = hash.Sum(job.Recipe, job.Base.Digest, job.Trees)
	return job
}

func requestFor(job *recipe2llb.Job) builder.Request {
	return builder.Request{Jobs: []*recipe2llb.Job{job}, Base: job.Base}
}

func connect(t *testing.T) *builder.Builder {
	connection, err := builder.Finder{Address: testenv.BuildKit(t), KeysDir: t.TempDir()}.Connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	return connection
}

// builtFiles describes each entry of the top layer that the job builds.
func builtFiles(t *testing.T, connection *builder.Builder, job *recipe2llb.Job) map[string]string {
	image, err := connection.Build(t.Context(), requestFor(job))
	require.NoError(t, err)
	data, err := content.ReadBlob(t.Context(), image.Store, image.Root)
	require.NoError(t, err)
	var manifest ocispec.Manifest
	require.NoError(t, json.Unmarshal(data, &manifest))
	layer, err := image.Store.ReaderAt(t.Context(), manifest.Layers[len(manifest.Layers)-1])
	require.NoError(t, err)
	defer layer.Close()

	files := map[string]string{}
	for archive := tar.NewReader(content.NewReader(layer)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		body, err := io.ReadAll(archive)
		require.NoError(t, err)
		if name := strings.Trim(strings.TrimPrefix(header.Name, "copied"), "/"); name != "" {
			require.Equal(t, []int64{0, 0, recipe.Epoch}, []int64{int64(header.Uid), int64(header.Gid), header.ModTime.Unix()}, name)
			files[name] = header.FileInfo().Mode().String() + " " + header.Linkname + string(body)
		}
	}
}

// expectedFiles is what a copy of dir should hold, worked out with none of the product's code.
func expectedFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		link, _ := os.Readlink(filepath.Join(dir, name))
		body, _ := os.ReadFile(filepath.Join(dir, name))
		switch {
		case name == "." || strings.Contains(name, "ignored") || strings.Contains(name, ".log"):
		case entry.IsDir():
			files[name] = "drwxr-xr-x "
		case link != "":
			files[name] = "Lrwxrwxrwx " + link
		case info.Mode()&0o100 != 0:
			files[name] = "-rwxr-xr-x " + string(body)
		default:
			files[name] = "-rw-r--r-- " + string(body)
		}
		return nil
	}))
	return files
}

// changes may fail on what they pick, such as a link or a directory, and then change nothing.
var changes = []struct {
	name  string
	apply func(r *rand.Rand, existing, fresh string)
}{
	{"add a file", func(r *rand.Rand, _, fresh string) { _ = os.WriteFile(fresh, fmt.Append(nil, r.IntN(3)), 0o644) }},
	{"add a directory", func(_ *rand.Rand, _, fresh string) { _ = os.Mkdir(fresh, 0o775) }},
	{"add a link", func(r *rand.Rand, _, fresh string) {
		_ = os.Remove(fresh)
		_ = os.Symlink(fmt.Sprint("nowhere/", r.IntN(3)), fresh)
	}},
	{"add a hard link", func(_ *rand.Rand, existing, fresh string) { _ = os.Link(existing, fresh) }},
	{"edit", func(r *rand.Rand, existing, _ string) {
		_ = os.WriteFile(existing, fmt.Append(nil, r.IntN(1000)), 0o644)
	}},
	{"edit, with the same size and time", func(_ *rand.Rand, existing, _ string) {
		info, _ := os.Stat(existing)
		if body, _ := os.ReadFile(existing); len(body) > 0 {
			body[0] ^= 1
			_ = os.WriteFile(existing, body, 0o644)
			_ = os.Chtimes(existing, info.ModTime(), info.ModTime())
		}
	}},
	{"touch", func(r *rand.Rand, existing, _ string) {
		_ = os.Chtimes(existing, time.Time{}, time.Unix(r.Int64N(2e9), 0))
	}},
	{"make executable", func(_ *rand.Rand, existing, _ string) { _ = os.Chmod(existing, 0o775) }},
	{"change the umask's bits", func(_ *rand.Rand, existing, _ string) {
		if info, err := os.Stat(existing); err == nil {
			_ = os.Chmod(existing, info.Mode().Perm()^0o024)
		}
	}},
	{"rename", func(_ *rand.Rand, existing, fresh string) { _ = os.Rename(existing, fresh) }},
	{"remove", func(_ *rand.Rand, existing, _ string) { _ = os.RemoveAll(existing) }},
}

func TestTheHashChangesExactlyWhenTheBuiltFilesDo(t *testing.T) {
	t.Parallel()
	connection := connect(t)
	names := []string{"a", "b", "a.b", "a b", "é", "-x", "x.log", "ignored"}
	changed, unchanged := map[string]int{}, 0
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 1))
		dir, cache := testenv.Dir(t), testenv.Dir(t)
		testenv.WriteFiles(t, dir, map[string]string{".dockerignore": "**/ignored", "a/a": "1", "a/b/a": "2", "b": "3", "é": "4", "a/x.log": "5", "ignored/a": "6"})
		hashOfFiles, filesOfHash, last := map[string]string{}, map[string]string{}, ""
		for _, pick := range append(random.Perm(len(changes)), random.Perm(2*len(changes))...) {
			paths, dirs := []string{dir + "/b"}, []string{}
			require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
				if entry.IsDir() {
					dirs = append(dirs, path)
				}
				if path != dir && entry.Name() != ".dockerignore" {
					paths = append(paths, path)
				}
				return err
			}))
			change := changes[pick%len(changes)]
			change.apply(random, paths[random.IntN(len(paths))], filepath.Join(dirs[random.IntN(len(dirs))], names[random.IntN(len(names))]))

			job := copyJob(t, cache, dir)
			built := builtFiles(t, connection, job)
			require.Equal(t, expectedFiles(t, dir), built, "seed %d, after: %s", seed, change.name)
			files := fmt.Sprint(built)
			if hash, seen := hashOfFiles[files]; seen {
				require.Equal(t, hash, job.SourceHash, "seed %d: the same files have another hash after: %s", seed, change.name)
			}
			if earlier, seen := filesOfHash[job.SourceHash]; seen {
				require.Equal(t, earlier, files, "seed %d: other files have the same hash after: %s", seed, change.name)
			}
			if files == last {
				unchanged++
			} else if last != "" {
				changed[change.name]++
			}
			hashOfFiles[files], filesOfHash[job.SourceHash], last = job.SourceHash, files, files
		}
	}
	require.Positive(t, changed["edit, with the same size and time"], "the seeds must cover this edit")
	require.Greater(t, len(changed), 7, "%v", changed)
	require.Greater(t, unchanged, 10)
}

func TestBytesThatWereNotHashedAreNeverBuilt(t *testing.T) {
	t.Parallel()
	connection, dir, cache := connect(t), testenv.Dir(t), testenv.Dir(t)
	file := filepath.Join(dir, "file")
	require.NoError(t, os.WriteFile(file, []byte(dir), 0o644))
	job := copyJob(t, cache, dir)

	require.NoError(t, os.WriteFile(file, []byte(strings.ToUpper(dir)), 0o644))
	_, err := connection.Build(t.Context(), requestFor(job))
	require.ErrorContains(t, err, "file changed after it was hashed")
	require.NoError(t, os.Remove(file))
	_, err = connection.Build(t.Context(), requestFor(job))
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, os.WriteFile(file, []byte(dir), 0o644))
	require.Equal(t, expectedFiles(t, dir), builtFiles(t, connection, job), "the builder kept nothing of the failed transfers")
}
