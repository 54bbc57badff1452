package hash

import "golang.org/x/sys/unix"

const zfsMagic = 0x2fc12fc1

// keepsChangeTimes reports whether an open file is on a file system known to move a file's change time
// on every write. FAT, FUSE and network file systems may not, so nothing on them is cached.
func keepsChangeTimes(file int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(file, &stat) != nil {
		return false
	}
	switch stat.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
