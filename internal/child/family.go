package child

import (
	"bytes"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollInterval = 10 * time.Millisecond
	// killTimeout ends the wait for a process that no signal of ours can end, such as one under sudo.
	killTimeout = 2 * time.Second
	// nameLength is as much of a program's name as Linux keeps.
	nameLength = 15
)

// process is one that has not ended.
type process struct {
	identity
	parent int
	name   string
}

// identity tells a process from a later one with the same ID.
type identity struct {
	id      int
	started string
}

func (p process) isCalled(prefix string) bool {
	return strings.HasPrefix(p.name, prefix[:min(len(prefix), nameLength)])
}

// family is a program and all that it has started in our session.
type family struct {
	// mark is in the environment of the members, and finds those whose parent has gone.
	mark  string
	root  int
	known map[identity]bool
}

// newFamily takes an empty mark, or a root of 0, for one that is not known.
func newFamily(mark string, root int) *family {
	f := &family{mark: mark, root: root, known: map[identity]bool{}}
	for _, p := range processes() {
		if p.id == root {
			f.known[p.identity] = true
		}
	}
	return f
}

// members lists those that are running now.
func (f *family) members() (ids []int) {
	own, _ := unix.Getsid(0) // it cannot fail for this process
	children := map[int][]process{}
	for _, p := range processes() {
		session, err := unix.Getsid(p.id)
		switch near := err == nil && session == own; {
		case f.known[p.identity], near && f.mark != "" && bytes.Contains(environment(p.id), []byte(f.mark)):
			f.known[p.identity], ids = true, append(ids, p.id)
		case near:
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(ids); i++ {
		for _, p := range children[ids[i]] {
			f.known[p.identity], ids = true, append(ids, p.id)
		}
	}
	return ids
}

// end gives the family patience to end by itself, then asks it to, and then kills it.
func (f *family) end(patience time.Duration, ending Ending) {
	for _, id := range f.await(patience) {
		if !ending.Relays || id == f.root {
			_ = syscall.Kill(id, ending.Signal) // it may have ended meanwhile
		}
	}
	deadline := time.Now().Add(ending.Grace + killTimeout)
	// A member can start another as it is killed.
	for left := f.await(ending.Grace); len(left) > 0 && time.Now().Before(deadline); left = f.await(pollInterval) {
		for _, id := range left {
			_ = syscall.Kill(id, syscall.SIGKILL)
		}
	}
}

// await gives the members that are left after timeout.
func (f *family) await(timeout time.Duration) []int {
	for deadline := time.Now().Add(timeout); ; time.Sleep(pollInterval) {
		if left := f.members(); len(left) == 0 || !time.Now().Before(deadline) {
			return left
		}
	}
}
