// Package kubernetes is a host that has one more host for each sandbox: a pod, which the cluster places and restarts.
//
// This package decides only whether a sandbox has a pod, and whose it is. All else is done by the store in that pod,
// as on any other machine. What a plan needs is kept on the sandbox's StatefulSet, so that it enters no pod.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/pod"
	"github.com/msb-terraform/terraform-provider-msb/internal/host/program"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Cluster is one namespace. It connects at its first operation.
type Cluster struct {
	Address  kubeapi.Address
	Near     *host.Near
	Settings Settings
	Host     host.Settings
	// Programs finds the build for a pod whose image has another version.
	Programs program.Finder
	// Registry has the images that are pushed, and Shelf is the directory for the layers of the others.
	Registry oci.Client
	Shelf    string
	// Redial is that of remote.Client.
	Redial bool

	mu       sync.Mutex
	api      *kubeapi.Client
	location claim.Location
	failure  error
	// pods has a *connection by the name of its sandbox.
	pods sync.Map
	// made has the holders that this run has created, and sources the secret.Source of each sealed revision.
	made, sources sync.Map
}

// Open gives the operations.
func (c *Cluster) Open() *host.Host {
	return &host.Host{
		Store: store{c}, Sandboxes: sandboxes{c}, Volumes: volumes{}, Secrets: secrets{c}, Images: images{c}, Streams: streams{c}, Backups: backups{c},
		Near: c.Near, Pod: func(sandbox string) *host.Host { return c.connectionTo(sandbox).Host },
	}
}

// connect finds the namespace, so that the absence of an object in it can be believed. Without
// Redial the first failure stands, so that a run waits for a server only once.
func (c *Cluster) connect(ctx context.Context) (*kubeapi.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil || (c.failure != nil && !c.Redial) {
		return c.api, c.failure
	}
	api, err := kubeapi.Open(c.Address, "terraform-provider-msb/"+c.Host.Version)
	if err == nil {
		err = c.identify(ctx, api)
	}
	if err == nil {
		c.api, c.failure = api, nil
		return api, nil
	}
	if err = fmt.Errorf("cannot reach the host %s: %w", c.Near.Address, err); ctx.Err() == nil {
		c.failure = err
	}
	return nil, err
}

func (c *Cluster) identify(ctx context.Context, api *kubeapi.Client) error {
	namespace, err := api.Namespace(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w. Correct host, or run: kubectl create namespace %s", err, c.Address.Namespace)
	case apierrors.IsForbidden(err):
		// An account with our Role cannot tell another's namespace from one that does not exist.
		return fmt.Errorf("%w. Correct the namespace in host, or give that account the Role from the guide to Kubernetes", err)
	case err != nil:
		return explain(err)
	}
	c.location = claim.Location(fmt.Sprintf("%s@%s/%s", namespace.UID, api.Server(), namespace.Name))
	return nil
}

// explain adds the fix to an answer of the API server.
func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%w: log in to the cluster again", err)
	case apierrors.IsForbidden(err) && rbacRefusal().MatchString(err.Error()):
		return fmt.Errorf("%w. Give that account the Role from the guide to Kubernetes: `msbtf doctor --host` lists what it lacks", err)
	}
	return err
}

// rbacRefusal tells a missing right from a full quota, which is a 403 too.
var rbacRefusal = lexical.Pattern(`cannot \w+ resource`)

type store struct{ *Cluster }

func (s store) Describe(ctx context.Context) (host.Facts, error) {
	location, err := s.Identify(ctx)
	return host.Facts{Home: pod.Store, Architecture: s.Settings.architecture(), Location: location}, err
}

func (s store) Identify(ctx context.Context) (claim.Location, error) {
	if _, err := s.connect(ctx); err != nil {
		return "", err
	}
	return s.location, nil
}

func (s store) Locate(ctx context.Context, object claim.Object, made claim.Location) (*claim.Elsewhere, error) {
	here, err := s.Identify(ctx)
	if err != nil || made == "" || made.ID() == here.ID() {
		return nil, err
	}
	return &claim.Elsewhere{Object: object, There: made.Place(), Here: here.Place()}, nil
}

func (s store) Check(ctx context.Context) error {
	_, err := s.connect(ctx)
	return err
}

// errOfAPod is for an operation that a caller must put to host.Host.Of.
var errOfAPod = errors.New("on a cluster this needs a sandbox's name")

func (store) Pass(context.Context, []host.Variable) error { return errOfAPod }

// EnsureMonitor has nothing to do, because each pod keeps its own monitor running.
func (store) EnsureMonitor(context.Context, map[string][]string) error { return nil }

func (s store) Close() error {
	s.pods.Range(func(sandbox, _ any) bool {
		s.hangUp(sandbox.(string))
		return true
	})
	return nil
}
