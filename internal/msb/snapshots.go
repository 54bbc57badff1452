package msb

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
)

// SnapshotDigests are those of the images that the store's snapshots lie on. msb removes such an
// image without a word, and its own list of snapshots has no digests.
func (i Images) SnapshotDigests() map[string]bool {
	digests, snapshots := map[string]bool{}, os.DirFS(i.msb.layout().snapshots)
	// What cannot be read here, msb cannot restore either.
	_ = fs.WalkDir(snapshots, ".", func(dir string, _ fs.DirEntry, _ error) error {
		var snapshot struct {
			Image struct {
				Digest string `json:"manifest_digest"`
			}
		}
		if data, err := fs.ReadFile(snapshots, path.Join(dir, "snapshot.json")); err == nil {
			if json.Unmarshal(data, &snapshot) == nil {
				digests[snapshot.Image.Digest] = true
			}
			return fs.SkipDir // A guest may have written what lies below.
		}
		return nil
	})
	return digests
}
