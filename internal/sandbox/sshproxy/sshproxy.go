// Package sshproxy stands between an SSH client and msb's SSH server, which runs on the host.
//
// msb's server wants a key and a user's name, has another host key for each VM, runs /bin/sh, and writes
// files as root. In front of it, this one has none of those traits. It opens no port, and it lets the guest
// reach nothing of the client's: no agent, no display and no forwarded port.
package sshproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// Guest is a VM that runs. The caller must hold its lock, because msb boots a stopped VM for a connection.
type Guest struct {
	Msb                    *msb.Client
	Sandbox, User, Workdir string
}

// Serve ends when either side does. It calls connected once msb has reached the guest.
func (g Guest) Serve(ctx context.Context, in io.Reader, out io.Writer, connected func()) error {
	key, err := storeKey(ctx, g.Msb)
	if err != nil {
		return err
	}
	back, hangUp, err := g.dial(ctx, key)
	if err != nil {
		return err
	}
	defer func() { _ = hangUp() }()
	connected()

	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() { _, _ = io.Copy(theirs, in); _ = theirs.Close() }()
	go func() { _, _ = io.Copy(out, theirs); _ = theirs.Close() }()
	go func() { _ = back.Wait(); _ = ours.Close() }()
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(key)
	_, channels, requests, err := ssh.NewServerConn(ours, config)
	if err != nil {
		return err
	}
	go ssh.DiscardRequests(requests)
	for channel := range channels {
		go g.relay(channel, back)
	}
	return context.Cause(ctx)
}

func (g Guest) dial(ctx context.Context, key ssh.Signer) (back *ssh.Client, hangUp func() error, err error) {
	if err := g.Msb.Sandboxes.AuthorizeSSH(ctx, publicText(key)); err != nil {
		return nil, nil, err
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- g.Msb.Sandboxes.ServeSSH(ctx, g.Sandbox, theirs, theirs)
		_ = theirs.Close()
	}()
	hangUp = func() error {
		_ = conn.Close()
		cancel()
		return <-ended
	}
	// The other end is our own child, so its key has nothing to prove.
	config := &ssh.ClientConfig{User: g.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	client, channels, requests, err := ssh.NewClientConn(conn, g.Sandbox, config)
	if err != nil {
		return nil, nil, errors.Join(err, hangUp())
	}
	return ssh.NewClient(client, channels, requests), hangUp, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	if syscall.ForkLock.RUnlock(); err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(pair[0]), "ssh")
	defer file.Close()
	ours, err = net.FileConn(file)
	return ours, os.NewFile(uintptr(pair[1]), "ssh"), err
}

// relay joins one of the client's channels to one of msb's.
func (g Guest) relay(asked ssh.NewChannel, back *ssh.Client) {
	inner, answers, err := open(asked, back)
	if err != nil {
		_ = asked.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer inner.Close()
	outer, requests, err := asked.Accept()
	if err != nil {
		return
	}
	defer outer.Close()
	if asked.ChannelType() == sessionChannel {
		switch prepare(requests, inner) {
		case wantsNothing:
			return
		case wantsFiles:
			go ssh.DiscardRequests(requests)
			g.serveFiles(outer, back)
			return
		}
	}
	join(outer, inner, requests, answers)
}

const (
	sessionChannel = "session"
	forwardChannel = "direct-tcpip"
)

// forward is the payload of a forwardChannel.
type forward struct {
	Host     string
	Port     uint32
	FromHost string
	FromPort uint32
}

func open(asked ssh.NewChannel, back *ssh.Client) (ssh.Channel, <-chan *ssh.Request, error) {
	var to forward
	switch {
	case asked.ChannelType() == sessionChannel:
		return back.OpenChannel(sessionChannel, nil)
	case asked.ChannelType() != forwardChannel || ssh.Unmarshal(asked.ExtraData(), &to) != nil:
		return nil, nil, errors.New("a sandbox takes only sessions and TCP connections")
	}
	// A dev server that listens on localhost may have taken either address.
	hosts := []string{to.Host}
	if to.Host == "localhost" {
		hosts = []string{"127.0.0.1", "::1"}
	}
	for _, to.Host = range hosts {
		if channel, requests, err := back.OpenChannel(forwardChannel, ssh.Marshal(to)); err == nil {
			return channel, requests, nil
		}
	}
	return nil, nil, fmt.Errorf("nothing in the guest accepts a connection on port %d", to.Port)
}

// join copies both ways until either side closes. The exit status follows all of the output.
func join(outer, inner ssh.Channel, requests, answers <-chan *ssh.Request) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for request := range requests {
			passed := request.Type == "window-change" || request.Type == "signal"
			if passed {
				_, _ = inner.SendRequest(request.Type, false, request.Payload)
			}
			_ = request.Reply(passed, nil)
		}
	}()
	go func() {
		_, _ = io.Copy(inner, outer)
		_ = inner.CloseWrite()
		// What the client has sent must arrive before the end of its channel does.
		<-closed
		_ = inner.Close()
	}()
	var output sync.WaitGroup
	output.Go(func() { _, _ = io.Copy(outer.Stderr(), inner.Stderr()) })
	output.Go(func() { _, _ = io.Copy(outer, inner) })
	output.Wait()
	_ = outer.CloseWrite()
	for answer := range answers {
		if answer.Type == "exit-status" {
			_, _ = outer.SendRequest(answer.Type, false, answer.Payload)
		}
		_ = answer.Reply(false, nil)
	}
}
