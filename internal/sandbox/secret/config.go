// Package secret describes a secret: its configuration, where its value comes from, and the binding that
// hands it to a sandbox. It reads no value, and a binding says nothing about the value.
package secret

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Config is a secret as a user writes it, apart from a write-only value.
type Config struct {
	Service          *string           `yaml:"service" doc:"A well-known service, which gives ‹name›, ‹hosts› and the user name that git sends."`
	Name             string            `yaml:"name" doc:"The variable that holds the placeholder in the guest, such as ‹GITHUB_TOKEN›. Required without ‹service›."`
	Hosts            []string          `yaml:"hosts" doc:"The hosts and wildcards that receive the real value, over HTTPS on port 443. A sandbox with this secret may reach them there. Required without ‹service›, and with it they replace the service's."`
	FromEnv          *string           `yaml:"from_env" doc:"Read the value from this variable of Terraform's environment. It is stored nowhere, so each apply that boots a sandbox needs it."`
	FromFile         *string           `yaml:"from_file" doc:"Read the value from this file, in UTF-8 or UTF-16, less the blank space around it. ‹~› is the home directory."`
	FromCommand      []string          `yaml:"from_command" doc:"Run this program with these arguments, and no shell, and take what it prints as the value. It runs at each boot and rotation, and without ‹refresh› in each plan too, so a value that differs each time is then rotated by every apply. The list itself is in the state, so put no secret in it."`
	FromKubernetes   *KubernetesConfig `yaml:"from_kubernetes" doc:"Read the value from a Kubernetes Secret of yours, for a sandbox on a cluster. Its pod reads it at each boot and every five minutes, so the sandbox comes back from an eviction by itself."`
	CommandTimeout   *string           `yaml:"command_timeout" doc:"How long ‹from_command› may take, such as ‹30s›. Default: ‹1m›."`
	GitHubApp        *GitHubAppConfig  `yaml:"github_app" doc:"Mint an installation token of a GitHub App, and renew it halfway through its life. A wrong clock on your machine does no harm, and at a rate limit the renewal waits as long as GitHub asks. The ‹service› is then ‹github›, unless you name another."`
	Refresh          *string           `yaml:"refresh" doc:"Read ‹from_command›, ‹from_file› or ‹from_kubernetes› again this often, such as ‹30m›, and give running sandboxes the new value. That shows in no plan. Choose half of the token's life."`
	OnHost           bool              `yaml:"on_host" doc:"Read ‹from_file›, ‹from_command› or ‹github_app› on the machine of each sandbox, and not where Terraform runs. A sandbox on another machine needs this for renewals, and to come back after a reboot. No plan reads such a source, so ‹refresh› is ‹5m› unless you set it."`
	Substitution     *Substitution     `yaml:"substitution" doc:"Where in a request msb puts the value in place of the placeholder. Any but the default needs msb 0.7."`
	PassthroughHosts []string          `yaml:"passthrough_hosts" doc:"More hosts that may receive this secret's placeholder as it is. The hosts of all of a sandbox's secrets, and its own ‹passthrough_hosts›, always may. They are not opened by this. Needs msb 0.7."`
}

// Substitution is where in a request the placeholder is replaced.
type Substitution struct {
	Headers *bool `yaml:"headers" doc:"In headers, including Basic authentication. Default: true."`
	Query   bool  `yaml:"query" doc:"In the URL's query."`
	Body    bool  `yaml:"body" doc:"In the body."`
}

const maxHosts = 200

var (
	variableName = lexical.Pattern(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	// msb takes a secret from the variable of the same name in its own environment. These are the
	// names that msb, its libraries or the loader would act on.
	steersMsb = lexical.Pattern(`(?i)^(PATH|HOME|USER|LOGNAME|SHELL|PWD|TERM|COLORTERM|TZ|TZDIR|LANG|LANGUAGE|TMP|TEMP|TMPDIR|` +
		`NO_COLOR|CLICOLOR|CLICOLOR_FORCE|LOCPATH|NLSPATH|GCONV_PATH|HOSTALIASES|LOCALDOMAIN|RES_OPTIONS|SSLKEYLOGFILE|DOCKER_CONFIG|` +
		`(HTTP|HTTPS|ALL|NO)_PROXY|(MSB|MICROSANDBOX|KRUN|LIBKRUN|LD|DYLD|LC|XDG|RUST|TOKIO|RAYON|GLIBC|MALLOC|SSL_CERT|OPENSSL|SQLITE|DBUS)_.*)$`)
)

// CheckVariableName makes sure that name can name an environment variable. It does not quote it, since it may be a value.
func CheckVariableName(name string) error {
	if !variableName().MatchString(name) {
		return errors.New("is not a variable's name: use up to 128 letters, digits and _, and no digit first")
	}
	return nil
}

// Use is how a sandbox uses a value.
type Use struct {
	microvm.Secret
	// GitUser is empty where git is to go by the host's name.
	GitUser string
	// NeedsCaller means that the value is renewed from the caller's machine, so that the sandbox must be there too.
	NeedsCaller bool
	// Kubernetes is the key that the sandbox's pod must have, if the value comes from one.
	Kubernetes KubernetesKey
}

// Use checks c.
func (c Config) Use() (Use, strict.Problems) {
	use := Use{Secret: microvm.Secret{Name: c.Name, Hosts: c.Hosts, Passthrough: c.PassthroughHosts, Headers: true}}
	if c.Service == nil && c.GitHubApp != nil {
		c.Service = new("github")
	}
	if c.Service != nil {
		service, known := services[*c.Service]
		if !known {
			return use, strict.Problems{{Path: "service", Message: fmt.Sprintf("%.20q is not a service. %s For any other, set name and hosts", *c.Service, strict.Suggest(*c.Service, ServiceNames()))}}
		}
		if use.Name, use.GitUser = cmp.Or(c.Name, service.name), service.gitUser; c.Hosts == nil {
			use.Hosts = service.hosts
		}
	}
	if s := c.Substitution; s != nil {
		use.Headers, use.Query, use.Body = s.Headers == nil || *s.Headers, s.Query, s.Body
	}
	if c.FromKubernetes != nil {
		use.Kubernetes = c.FromKubernetes.Reference()
	}
	use.NeedsCaller = !c.ReadsOnHost() && (c.Refresh != nil || c.GitHubApp != nil)
	use, problems := normalise(use)
	c.checkOnHost(&problems)
	if c.FromEnv != nil && (CheckVariableName(*c.FromEnv) != nil || strict.IsTokenNotName(*c.FromEnv)) {
		// It is not quoted, because it may be the value itself.
		problems.Addf("from_env", "is not a variable's name: give the name, with no $, and not the value")
	}
	if c.FromFile != nil && *c.FromFile == "" {
		problems.Addf("from_file", "is empty: give the path of the file that holds the value")
	}
	c.checkCommand(&problems)
	c.checkRefresh(&problems)
	if c.GitHubApp != nil {
		c.GitHubApp.check(&problems)
		// GitHub must not be sent the token of a company's own server.
		if c.GitHubApp.APIURL != nil && *c.GitHubApp.APIURL != gitHubAPI && c.Hosts == nil {
			problems.Addf("hosts", "is missing: name the hosts of the server that github_app.api_url leads to")
		}
	}
	return use, problems
}

func normalise(use Use) (Use, strict.Problems) {
	var problems strict.Problems
	if use.Name == "" {
		problems.Addf("name", "is missing: set it, or set service")
	} else if CheckVariableName(use.Name) != nil {
		problems.Addf("name", "is not a variable's name: use up to 128 letters, digits and _, and no digit first")
	}
	if steersMsb().MatchString(use.Name) {
		problems.Addf("name", "%s would change how msb itself runs, because msb reads a secret from its own environment under that name: choose another", use.Name)
	}
	if use.Kubernetes != "" {
		use.Kubernetes.check(&problems)
	}
	if len(use.Hosts) == 0 {
		problems.Addf("hosts", "is empty: name at least one host that may receive the value, or set service")
	}
	if !use.Headers && !use.Query && !use.Body {
		problems.Addf("substitution", "leaves the value nowhere to go: turn on headers, query or body")
	}
	hosts := func(path strict.Path, texts []string) []string {
		if len(texts) > maxHosts {
			problems.Addf(path, "has %d entries, and the limit is %d: cover several with one wildcard", len(texts), maxHosts)
			return nil
		}
		return slices.Compact(slices.Sorted(slices.Values(strict.Each(&problems, path, texts, egress.ParseHost))))
	}
	use.Hosts, use.Passthrough = hosts("hosts", use.Hosts), hosts("passthrough_hosts", use.Passthrough)
	return use, problems
}

const defaultCommandTimeout = time.Minute

func (c Config) checkCommand(problems *strict.Problems) {
	switch {
	case c.FromCommand == nil && c.CommandTimeout != nil:
		problems.Addf("command_timeout", "goes only with from_command: remove it")
	case c.FromCommand == nil:
	case len(c.FromCommand) == 0 || c.FromCommand[0] == "":
		problems.Addf(strict.Path("from_command").Index(0), `is missing: give a program and its arguments, as in ["gh", "auth", "token"]`)
	case strings.Contains(c.FromCommand[0], " ") && !strings.Contains(strings.Fields(c.FromCommand[0] + " x")[0], "/"):
		problems.Addf(strict.Path("from_command").Index(0), `is a whole line, and no shell splits it: make each word an entry, as in ["gh", "auth", "token"]`)
	case c.Timeout() <= 0:
		problems.Addf("command_timeout", "is not a duration: write it like 30s or 2m")
	}
}

// Timeout is how long from_command may take, and zero if command_timeout is no duration.
func (c Config) Timeout() time.Duration {
	if c.CommandTimeout == nil {
		return defaultCommandTimeout
	}
	timeout, _ := time.ParseDuration(*c.CommandTimeout)
	return timeout
}

const minRefresh = 10 * time.Second

func (c Config) checkRefresh(problems *strict.Problems) {
	switch {
	case c.Refresh == nil:
	case c.GitHubApp != nil:
		problems.Addf("refresh", "is not needed, because the token of a github_app is renewed before it expires: remove it")
	case c.FromCommand == nil && c.FromFile == nil && c.FromKubernetes == nil:
		problems.Addf("refresh", "goes only with from_command, from_file or from_kubernetes, since no other source changes between applies: remove it")
	case c.Interval() < minRefresh:
		problems.Addf("refresh", "is not a duration of at least %s: write it like 30m or 6h", minRefresh)
	}
}

// onHostRefresh keeps a source that no plan reads from going stale.
const onHostRefresh = 5 * time.Minute

// Interval is refresh. It is zero for a source that is not read again, and for text that is no duration.
func (c Config) Interval() (interval time.Duration) {
	if c.Refresh != nil {
		interval, _ = time.ParseDuration(*c.Refresh)
	} else if c.ReadsOnHost() {
		interval = onHostRefresh
	}
	return interval
}

// ReadsOnHost reports whether each sandbox's own machine reads the source.
func (c Config) ReadsOnHost() bool { return c.OnHost || c.FromKubernetes != nil }

func (c Config) checkOnHost(problems *strict.Problems) {
	check := func(at strict.Path, path string) {
		if path != "" && !lexical.IsAnchored(path) {
			problems.Addf(at, "is a relative path, and with on_host there is no directory that it could start in: start it with / or ~/")
		}
	}
	switch {
	case !c.OnHost || c.FromKubernetes != nil:
	case c.FromFile != nil:
		check("from_file", *c.FromFile)
	case c.GitHubApp != nil:
		check("github_app.private_key_file", c.GitHubApp.PrivateKeyFile)
	case c.FromCommand == nil:
		problems.Addf("on_host", "goes only with from_file, from_command or github_app, since nobody is logged in on the host to give it a variable or a value: use one of those, or remove it")
	case len(c.FromCommand) > 0 && strings.Contains(c.FromCommand[0], "/"):
		check(strict.Path("from_command").Index(0), c.FromCommand[0])
	}
}

// RenewsElsewhere follows the name of a secret that NeedsCaller, and whose sandbox is on another machine.
const RenewsElsewhere = "is renewed between applies, and another machine cannot read its source here once Terraform has gone. " +
	"Put the file, the command or the key on the sandbox's host, and set on_host = true in the msb_secret"

// SteersMsb reports whether a variable of this name would change how msb itself runs.
func SteersMsb(name string) bool { return steersMsb().MatchString(name) }
