// Package pod is the first process of a sandbox's pod. It brings the sandbox back in a new pod, shuts it down
// with the pod, and says how it stands. It has no token for the API, so it says that in its probes and in its log.
package pod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// What a pod's image and its template agree on.
const (
	// Command is the program's hidden command that runs Supervisor.
	Command = "pod"
	Program = "/usr/local/bin/terraform-provider-msb"
	// Claim is where the volume claim is mounted. Store is short, because msb's sockets lie in it.
	Claim = "/store"
	Store = Claim + "/msb"
	// Home lasts as long as the pod.
	Home = "/home/msb"
	// Logins has a Docker configuration for each pull secret.
	Logins = "/run/secrets/registries"

	NameVariable = "MSBTF_POD"
	// ResumeVariable is "true" if the last apply or start left the sandbox running.
	ResumeVariable = "MSBTF_RESUME"

	StartedPath = "/started"
	ReadyPath   = "/ready"
)

// Grace is how long a guest has to shut down.
const Grace = 2 * time.Minute

// wasActive outlives a restart of the container, whose ResumeVariable may be from before the apply.
const wasActive = Home + "/was-active"

// Supervisor looks after the one sandbox of a pod.
type Supervisor struct {
	Sandbox string
	// First is false for a pod that somebody has added by scaling the StatefulSet.
	First, Resume bool
	Machine       *host.Machine
	Log           io.Writer

	started, ready atomic.Bool
}

// Run ends once ctx has, and the guest is down.
func (s *Supervisor) Run(ctx context.Context) error {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(spec.ProbePort))
	if err != nil {
		return err
	}
	probes := &http.Server{Handler: http.HandlerFunc(s.answerProbe), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = probes.Serve(listener) }() // A pod that answers no probe shows as not ready.
	defer probes.Close()
	if !s.First {
		fmt.Fprintln(s.Log, "A sandbox has one pod, so this one does nothing. Run terraform apply, which removes it.")
		<-ctx.Done()
		return nil
	}
	// A pod that was deleted by force may still run on this node.
	unlock, err := hostfile.Lock(ctx, Claim+"/pod.lock")
	if err != nil {
		return err
	}
	defer unlock()
	s.report(s.begin(ctx))
	s.started.Store(true)
	s.watch(ctx)
	s.ready.Store(false)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Grace)
	defer cancel()
	if !s.hasRecord(ctx) {
		return nil
	}
	return s.Machine.Monitor.Halt(ctx, s.Sandbox, "its pod was ended")
}

func (s *Supervisor) answerProbe(w http.ResponseWriter, request *http.Request) {
	if !s.started.Load() || (request.URL.Path != StartedPath && !s.ready.Load()) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (s *Supervisor) hasRecord(ctx context.Context) bool {
	names, _ := s.Machine.Sandboxes.Names(ctx) // An operation on the store reports what is wrong with it.
	return len(names) > 0
}

// begin runs msb before anything else has run. msb knows a VM by its process ID, and the ID of a VM that was
// lost with its pod must still be free when msb looks.
func (s *Supervisor) begin(ctx context.Context) error {
	if !s.hasRecord(ctx) {
		return nil
	}
	if _, err := os.Stat(wasActive); !s.Resume && err != nil {
		// The claim may hold an older policy than the one that was last asked for.
		return s.Machine.Monitor.Halt(ctx, s.Sandbox, "its pod was started for something else")
	}
	return errors.Join(s.Machine.Monitor.Wake(ctx, s.Sandbox), s.Machine.EnsureMonitor(ctx, nil))
}

func (s *Supervisor) report(err error) {
	if err != nil {
		fmt.Fprintln(s.Log, "error:", err)
	}
}
