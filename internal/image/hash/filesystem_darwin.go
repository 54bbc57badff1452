package hash

import "golang.org/x/sys/unix"

// keepsChangeTimes reports whether an open file is on a file system known to move a file's change time
// on every write. FAT, FUSE and network file systems may not, so nothing on them is cached.
func keepsChangeTimes(file int) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(file, &stat) == nil && unix.ByteSliceToString(stat.Fstypename[:]) == "apfs"
}
