package hash

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// heldWalks is a log that counts walks, and holds each until it is released.
type heldWalks struct {
	hclog.Logger
	count   atomic.Int64
	release chan struct{}
}

func (h *heldWalks) Debug(message string, _ ...any) {
	if message == "walking" {
		h.count.Add(1)
		<-h.release
	}
}

func TestImagesShareAWalkOfTheSameFilesOnly(t *testing.T) {
	from := newContext(t, map[string]string{"src/a": "", "src/b": "", "other.yaml.dockerignore": "src/a"})
	ignoring, err := OpenContext(from.dir, from.dir+"/other.yaml")
	require.NoError(t, err)
	hiding := &Context{dir: from.dir, hidden: []string{from.dir + "/src/b"}}
	synctest.Test(t, func(t *testing.T) {
		walks := &heldWalks{Logger: hclog.NewNullLogger(), release: make(chan struct{})}
		hasher := NewHasher(t.TempDir())
		var images sync.WaitGroup
		expect := func(from *Context, selection recipe.Selection, want string) {
			for range 20 {
				images.Go(func() {
					trees, err := hasher.Select(hclog.WithContext(t.Context(), walks), from, []*recipe.Selection{&selection})
					if assert.NoError(t, err) {
						got := ""
						for _, entry := range trees[&selection].Entries {
							got += fmt.Sprintf("%s %o;", entry.Path, entry.Mode)
						}
						assert.Equal(t, want, got)
					}
				})
				synctest.Wait()
			}
		}
		expect(from, recipe.Selection{Path: "src"}, "a 644;b 644;")
		expect(from, recipe.Selection{Path: "src", Mode: 0o600}, "a 600;b 600;")
		expect(from, recipe.Selection{Path: "src", Exclude: []string{"b"}}, "a 644;")
		expect(ignoring, recipe.Selection{Path: "src"}, "b 644;")
		expect(hiding, recipe.Selection{Path: "src"}, "a 644;")
		close(walks.release)
		images.Wait()
		require.EqualValues(t, 5*2, walks.count.Load(), "one walk for the first of each kind, and one for all that came during it")
	})
}

func TestASharedWalkIsNeverOlderThanItsQuestion(t *testing.T) {
	files := map[string]string{}
	for i := range 8 {
		files[strconv.Itoa(i)] = ""
	}
	from, hasher := newContext(t, files), NewHasher(t.TempDir())
	var images sync.WaitGroup
	for i := range len(files) {
		images.Go(func() {
			for edit := range 20 {
				text, selection := []byte(strconv.Itoa(edit)), &recipe.Selection{Path: "."}
				staged := from.dir + "/" + strconv.Itoa(i) + ".tfvars" // a name that no walk selects
				assert.NoError(t, os.WriteFile(staged, text, 0o644))
				assert.NoError(t, os.Rename(staged, from.dir+"/"+strconv.Itoa(i)))
				trees, err := hasher.Select(t.Context(), from, []*recipe.Selection{selection})
				if assert.NoError(t, err) {
					assert.Equal(t, sha256.Sum256(text), trees[selection].Entries[i].Sum)
				}
			}
		})
	}
	images.Wait()
}

func TestTheStatCacheKeepsOneRecordForEachFile(t *testing.T) {
	record := func(inode uint64, version int64) *statRecord {
		return newStatRecord(statKey{fileID: fileID{Inode: inode}, Changed: version}, content{})
	}
	table := func(records ...*statRecord) (t statTable) {
		for _, r := range records {
			t = append(t, r[:]...)
		}
		return t
	}
	expired := record(6, 1)
	clear(expired[dayOffset:terraformOffset])
	newer := map[fileID]*statRecord{}
	for _, inode := range []uint64{1, 4, 5, 300} {
		newer[fileID{Inode: inode}] = record(inode, 2)
	}
	merged := table(record(2, 1), record(4, 1), expired, record(7, 1)).with(newer)
	require.Equal(t, table(record(1, 2), record(2, 1), record(4, 2), record(5, 2), record(7, 1), record(300, 2)), merged)
	require.Equal(t, record(300, 2), merged.find(fileID{Inode: 300}))
	require.Nil(t, merged.find(fileID{Inode: 3}))
}
