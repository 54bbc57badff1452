package sshproxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// files passes SFTP on to msb, which acts as root. It gives what it makes to the guest's user, and changes only what that user could.
type files struct {
	root     *sftp.Client
	uid, gid int
}

func (g Guest) serveFiles(outer ssh.Channel, back *ssh.Client) {
	f, err := openFiles(back)
	if err == nil {
		defer f.root.Close()
		err = sftp.NewRequestServer(unclosed{outer}, sftp.Handlers{FileGet: f, FilePut: f, FileCmd: f, FileList: f}, sftp.WithStartDirectory(g.Workdir)).Serve()
	}
	var exit struct{ Status uint32 }
	if err != nil && !errors.Is(err, io.EOF) {
		exit.Status = 1
		fmt.Fprintln(outer.Stderr(), err)
	}
	_, _ = outer.SendRequest("exit-status", false, ssh.Marshal(exit))
}

// unclosed keeps a channel open for its exit status, without which scp reports a failure.
type unclosed struct{ io.ReadWriter }

func (unclosed) Close() error { return nil }

func openFiles(back *ssh.Client) (f files, err error) {
	session, err := back.NewSession()
	if err != nil {
		return f, err
	}
	defer session.Close()
	answer, err := session.StdoutPipe()
	if err == nil {
		err = session.Start("echo $(id -u) $(id -g)")
	}
	if err == nil {
		_, err = fmt.Fscan(io.LimitReader(answer, 100), &f.uid, &f.gid)
	}
	if err != nil {
		return f, fmt.Errorf("the guest does not say who its user is: %w", err)
	}
	f.root, err = sftp.NewClient(back)
	return f, err
}

// mayWrite refuses a file or a directory that the guest's user cannot write.
func (f files) mayWrite(name string) error {
	info, err := f.root.Stat(name)
	if err != nil {
		return err
	}
	owner := info.Sys().(*sftp.FileStat)
	if f.uid == 0 || int(owner.UID) == f.uid || info.Mode()&0o002 != 0 || (int(owner.GID) == f.gid && info.Mode()&0o020 != 0) {
		return nil
	}
	return sftp.ErrSSHFxPermissionDenied
}

// Fileread is that of sftp.FileReader.
func (f files) Fileread(r *sftp.Request) (io.ReaderAt, error) { return f.root.Open(r.Filepath) }

// Filewrite is that of sftp.FileWriter.
func (f files) Filewrite(r *sftp.Request) (io.WriterAt, error) { return f.OpenFile(r) }

// OpenFile is that of sftp.OpenFileWriter.
func (f files) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	asked, flags, changed := r.Pflags(), os.O_RDWR, r.Filepath
	for flag, set := range map[int]bool{os.O_CREATE: asked.Creat, os.O_TRUNC: asked.Trunc, os.O_EXCL: asked.Excl, os.O_APPEND: asked.Append} {
		if set {
			flags |= flag
		}
	}
	_, err := f.root.Lstat(r.Filepath)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		changed = path.Dir(r.Filepath)
	}
	if err := f.mayWrite(changed); err != nil {
		return nil, err
	}
	file, err := f.root.OpenFile(r.Filepath, flags)
	if err != nil || !isNew {
		return file, err
	}
	// The library drops the flags that say which attributes came. scp sends the mode alone.
	if err = file.Chown(f.uid, f.gid); err == nil && len(r.Attrs) == 4 {
		err = file.Chmod(fs.FileMode(binary.BigEndian.Uint32(r.Attrs)) & 0o755)
	}
	if err != nil {
		_ = file.Close()
	}
	return file, err
}

// Filecmd is that of sftp.FileCmder.
func (f files) Filecmd(r *sftp.Request) error {
	changed := []string{path.Dir(r.Filepath)}
	switch r.Method {
	case "Setstat":
		changed = []string{r.Filepath}
	case "Rename":
		changed = append(changed, path.Dir(r.Target))
	case "Symlink":
		changed = []string{path.Dir(r.Target)}
	}
	for _, name := range changed {
		if err := f.mayWrite(name); err != nil {
			return err
		}
	}
	switch r.Method {
	case "Setstat":
		return f.setAttributes(r.Filepath, r.AttrFlags(), r.Attributes())
	case "Rename":
		return f.root.Rename(r.Filepath, r.Target)
	case "Symlink":
		return f.root.Symlink(r.Filepath, r.Target)
	case "Remove":
		return f.root.Remove(r.Filepath)
	case "Rmdir":
		return f.root.RemoveDirectory(r.Filepath)
	case "Mkdir":
		if err := f.root.Mkdir(r.Filepath); err != nil {
			return err
		}
		return f.root.Chown(r.Filepath, f.uid, f.gid)
	}
	return sftp.ErrSSHFxOpUnsupported
}

// setAttributes leaves the owner out, because the client's users are not the guest's.
func (f files) setAttributes(name string, given sftp.FileAttrFlags, to *sftp.FileStat) (err error) {
	if given.Size {
		err = f.root.Truncate(name, int64(to.Size))
	}
	if given.Permissions && err == nil {
		err = f.root.Chmod(name, to.FileMode().Perm())
	}
	if given.Acmodtime && err == nil {
		err = f.root.Chtimes(name, to.AccessTime(), to.ModTime())
	}
	return err
}

// Filelist is that of sftp.FileLister.
func (f files) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method == "List" {
		infos, err := f.root.ReadDir(r.Filepath)
		return listOf(infos...), err
	}
	info, err := f.root.Stat(r.Filepath)
	return listOf(info), err
}

// Lstat is that of sftp.LstatFileLister.
func (f files) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	info, err := f.root.Lstat(r.Filepath)
	return listOf(info), err
}

// Readlink is that of sftp.ReadlinkFileLister.
func (f files) Readlink(name string) (string, error) { return f.root.ReadLink(name) }

type list []fs.FileInfo

func listOf(infos ...fs.FileInfo) list { return infos }

func (l list) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}
