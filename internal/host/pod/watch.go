package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const (
	// tick is how soon a change of the sandbox's record is seen.
	tick = 500 * time.Millisecond
	// slowest is the time between two looks at a sandbox whose record has been quiet.
	slowest = 30 * time.Second
)

// watch keeps the probe true to the sandbox, and prints a host.Summary each time that changes. `ls` reads the last one.
func (s *Supervisor) watch(ctx context.Context) {
	var changed, next time.Time
	var printed string
	for pause := tick; ctx.Err() == nil; time.Sleep(tick) {
		if info, err := os.Stat(filepath.Join(s.Machine.Paths().Records, "sandboxes")); err == nil && !info.ModTime().Equal(changed) {
			changed, next, pause = info.ModTime(), time.Time{}, tick
		}
		if time.Now().Before(next) {
			continue
		}
		if line := s.look(ctx); line != printed && ctx.Err() == nil {
			printed = line
			fmt.Fprintln(s.Log, line)
		}
		if pause = min(2*pause, slowest); s.ready.Load() {
			pause = slowest
		}
		next = time.Now().Add(pause)
	}
}

func (s *Supervisor) look(ctx context.Context) string {
	s.report(joinLogins(Logins, filepath.Join(Home, ".docker", "config.json")))
	summary := s.Machine.Summarise(ctx, s.Sandbox)
	// A secret that is not being renewed makes the pod unready too, so that a plan and `ls` come to ask why.
	if s.ready.Store(summary.Active && len(summary.Troubles) == 0); summary.Active && ctx.Err() == nil {
		s.report(errors.Join(os.WriteFile(wasActive, nil, 0o600), s.Machine.EnsureMonitor(ctx, nil)))
	}
	summary.Sessions = nil
	line, _ := json.Marshal(summary) // plain data cannot fail
	return string(line)
}

type dockerConfig struct {
	Auths map[string]json.RawMessage `json:"auths"`
}

// joinLogins lets the pod pull a sandbox's image with the logins that the kubelet has for the pod's own.
func joinLogins(dir, to string) error {
	files, _ := filepath.Glob(dir + "/*.json") // The pattern is valid.
	all := dockerConfig{map[string]json.RawMessage{}}
	for _, file := range files {
		var one dockerConfig
		text, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(text, &one) != nil {
			continue // The API server has checked it, so it has only just been removed.
		}
		maps.Copy(all.Auths, one.Auths)
	}
	text, _ := json.Marshal(all) // plain data cannot fail
	return hostfile.Write(to, text, 0o600)
}
