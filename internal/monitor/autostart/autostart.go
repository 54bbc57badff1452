// Package autostart has the system start a store's monitor, which then brings back the sandboxes that ran before a reboot.
package autostart

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Service is the systemd user unit or the launchd agent of one store.
type Service struct {
	// OS is as in runtime.GOOS, and Store is msb's home.
	OS, Store string
	// Command runs the monitor, and Env are its variables as NAME=VALUE.
	Command, Env []string
}

func (s Service) name() string { return "msbtf-monitor-" + lexical.Key(s.Store)[:8] }

// Path is that of the service's file.
func (s Service) Path() (string, error) {
	if s.OS == "darwin" {
		return hostfile.Absolute("", "~/Library/LaunchAgents/"+s.name()+".plist")
	}
	return hostfile.Absolute("", filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "systemd/user", s.name()+".service"))
}

// Text is the content of that file. The VMs are the monitor's children, so neither system may end what the monitor leaves.
func (s Service) Text() string {
	if s.OS == "darwin" {
		return s.plist()
	}
	// systemd expands % everywhere, and $ in a command.
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%")
	var command, env strings.Builder
	for i, word := range s.Command {
		if word = quote.Replace(word); i > 0 {
			word = strings.ReplaceAll(word, "$", "$$")
		}
		fmt.Fprintf(&command, ` "%s"`, word)
	}
	for _, entry := range s.Env {
		fmt.Fprintf(&env, "Environment=\"%s\"\n", quote.Replace(entry))
	}
	return fmt.Sprintf(`[Unit]
Description=Bring back the sandboxes of msbtf

[Service]
ExecStart=%s
%sRestart=on-failure
RestartSec=5
KillMode=process

[Install]
WantedBy=default.target
`, strings.TrimSpace(command.String()), env.String())
}

func (s Service) plist() string {
	element := func(tag, text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // A strings.Builder cannot fail.
		return fmt.Sprintf("    <%s>%s</%[1]s>\n", tag, escaped.String())
	}
	var command, env strings.Builder
	for _, word := range s.Command {
		command.WriteString(element("string", word))
	}
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		env.WriteString(element("key", name) + element("string", value))
	}
	return fmt.Sprintf(`%s<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`, xml.Header, s.name(), command.String(), env.String())
}

// Install starts nothing now. warning says what else it takes for the service to run with nobody logged in.
func (s Service) Install(ctx context.Context) (warning string, err error) {
	path, err := s.Path()
	if err != nil {
		return "", err
	}
	if err := hostfile.WriteUserFile(path, []byte(s.Text()), 0o600); err != nil {
		return "", err
	}
	// launchd reads its directory at each login.
	if s.OS == "darwin" {
		return "", nil
	}
	if err := run(ctx, "systemctl", "--user", "enable", filepath.Base(path)); err != nil {
		return "", errors.Join(fmt.Errorf("%w\nWithout systemd, have your system run this after a boot: %s", err, strings.Join(s.Command, " ")), hostfile.Remove(path))
	}
	if err := run(ctx, "loginctl", "enable-linger"); err != nil {
		return fmt.Sprintf("The sandboxes return only once you log in, and end when you log out (%v). To change that, run: sudo loginctl enable-linger $USER", err), nil
	}
	return "", nil
}

// Remove leaves the monitor and the sandboxes running. It reports whether there was a service.
func (s Service) Remove(ctx context.Context) (existed bool, err error) {
	path, err := s.Path()
	if _, statErr := os.Lstat(path); err != nil || statErr != nil {
		return false, err
	}
	if s.OS != "darwin" {
		err = run(ctx, "systemctl", "--user", "disable", filepath.Base(path))
	}
	return true, errors.Join(err, hostfile.Remove(path))
}

func run(ctx context.Context, program string, args ...string) error {
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("`%s %s` failed: %s", program, strings.Join(args, " "), cmp.Or(strings.TrimSpace(string(out)), err.Error()))
	}
	return nil
}
