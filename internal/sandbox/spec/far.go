package spec

import (
	"regexp"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// ofTheTerminal are the variables that msb may read, and whose values do it no harm.
var ofTheTerminal = regexp.MustCompile(`^(TERM|COLORTERM|TZ|LANG|LANGUAGE|LC_.*|NO_COLOR|CLICOLOR.*)$`)

// CheckFar adds what cannot work for a sandbox on another machine than Terraform.
func (c Config) CheckFar(k *Checker) {
	for i, mount := range c.Mounts {
		if mount.Host != "" && !lexical.IsAnchored(mount.Host) {
			k.Addf(strict.Path("mounts").Index(i).Key("host"),
				"is a relative path, and a mount is a path on the sandbox's host: start it with / or ~/. For what is on this machine, use clones or files")
		}
	}
	for i, binding := range c.Secrets {
		if use, _ := binding.Use(); use.NeedsCaller {
			k.Addf(strict.Path("secrets").Index(i).Key("name"), "%s %s", binding.Name, secret.RenewsElsewhere)
		}
	}
	for i, name := range c.EnvPassthrough {
		if secret.SteersMsb(name) && !ofTheTerminal.MatchString(name) {
			k.Addf(strict.Path("env_passthrough").Index(i), "%s would change how msb itself runs on the sandbox's host: give its value in env", name)
		}
	}
}
