package caller

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
)

// Forwarder carries connections on this machine's loopback to a guest's. One SSH connection carries them all, and is made again after a restart.
type Forwarder struct {
	Host    *host.Host
	Sandbox string

	mu     sync.Mutex
	client *ssh.Client
}

// Connect makes sure that the sandbox can be reached. The connection lasts until ctx ends.
func (f *Forwarder) Connect(ctx context.Context) error {
	_, err := f.connect(ctx, nil)
	return err
}

// connect gives the present client, unless that is failed.
func (f *Forwarder) connect(ctx context.Context, failed *ssh.Client) (*ssh.Client, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client != nil && f.client != failed {
		return f.client, nil
	}
	if f.client != nil {
		_ = f.client.Close()
	}
	ours, theirs := net.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- f.Host.Streams.SSH(ctx, f.Sandbox, theirs, theirs)
		_ = theirs.Close()
	}()
	// The stream leads to the store and nowhere else, so the key has nothing to prove.
	conn, channels, requests, err := ssh.NewClientConn(ours, f.Sandbox, &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if f.client = nil; err != nil {
		return nil, cmp.Or(<-ended, err)
	}
	f.client = ssh.NewClient(conn, channels, requests)
	return f.client, nil
}

func (f *Forwarder) dial(ctx context.Context, port int) (conn net.Conn, err error) {
	var client *ssh.Client
	for range 2 {
		if client, err = f.connect(ctx, client); err != nil {
			return nil, err
		}
		conn, err = client.DialContext(ctx, "tcp", net.JoinHostPort("localhost", strconv.Itoa(port)))
		if refusal, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			return nil, errors.New(refusal.Message)
		} else if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// Serve forwards a listener's connections to a port of the guest's, until ctx ends. It tells failed of each that does not get through.
func (f *Forwarder) Serve(ctx context.Context, listener net.Listener, port int, failed func(error)) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		outer, err := listener.Accept()
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		go func() {
			defer outer.Close()
			inner, err := f.dial(ctx, port)
			if err != nil {
				failed(err)
				return
			}
			defer inner.Close()
			var both sync.WaitGroup
			both.Go(func() { pass(inner, outer) })
			both.Go(func() { pass(outer, inner) })
			both.Wait()
		}()
	}
}

// pass lets the other direction go on, because a client may close its side and still wait for the answer.
func pass(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
		_, _ = to.Close(), from.Close()
	}
}
