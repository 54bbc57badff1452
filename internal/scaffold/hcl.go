package scaffold

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// code is HCL. Text becomes code only through quote, key and comment, so none of a repository's can be taken for more than text.
type code string

func quote(text string) code { return code(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func key(name string) code {
	if hclsyntax.ValidIdentifier(name) && !slices.Contains([]string{"for", "null", "true", "false"}, name) {
		return code(name)
	}
	return quote(name)
}

func comment(text string) code { return code("# " + lexical.Printable(text)) }

func join(parts []code, separator string) code {
	var texts []string
	for _, part := range parts {
		if part != "" {
			texts = append(texts, string(part))
		}
	}
	return code(strings.Join(texts, separator))
}

// set is empty for an empty value, and each function here gives one for nothing.
func set(name string, value code) code {
	if value == "" {
		return ""
	}
	return key(name) + " = " + value
}

func text(value string) code {
	if value == "" {
		return ""
	}
	return quote(value)
}

func enclose(open, content, end code) code {
	if content == "" {
		return ""
	}
	return open + content + end
}

func object(entries ...code) code { return enclose("{ ", join(entries, ", "), " }") }

func lines(entries ...code) code { return enclose("{\n", join(entries, "\n"), "\n}") }

func list(values []string) code {
	var items []code
	for _, value := range values {
		items = append(items, quote(value))
	}
	return enclose("[", join(items, ", "), "]")
}

func entries[T any](values map[string]T, write func(T) code) (all []code) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, set(name, write(values[name])))
	}
	return all
}

func resource(kind, name string, body ...code) code {
	return "resource " + quote(kind) + " " + quote(name) + " " + lines(body...)
}

// HCL is the text of MainFile.
func (c *Config) HCL() []byte {
	blocks := []code{
		"terraform {\nrequired_providers {\nmsb = { source = \"registry.terraform.io/msb-terraform/msb\" }\n}\n}",
		c.providerBlock(),
		c.imageBlock(),
		resource("msb_secret", "model", set("service", quote(Agents[c.options.Agent].Service)), set("from_env", quote(Agents[c.options.Agent].Variable))),
		c.gitSecret(),
		c.policyBlock(),
		c.sandboxBlock(),
	}
	return append(bytes.TrimSpace(hclwrite.Format([]byte(join(blocks, "\n\n")))), '\n')
}

func (c *Config) providerBlock() code {
	m := c.options.Machine
	if m.Address+m.MsbHome+m.MsbPath == "" {
		return ""
	}
	return `provider "msb" ` + lines(set("host", text(m.Address)), set("msb_home", text(m.MsbHome)), set("msb_path", text(m.MsbPath)))
}

func (c *Config) imageBlock() code {
	image := c.image
	tools := entries(image.Tools, func(tool spec.ToolOptions) code {
		if tool == (spec.ToolOptions{}) {
			return "{}"
		}
		return object(set("version", text(tool.Version)), set("version_file", text(tool.VersionFile)), set("from", text(tool.From)),
			set("source", text(tool.Source)), set("mirror", text(tool.Mirror)))
	})
	sets := entries(image.Prebake, func(p spec.Prebake) code {
		return object(set("lockfile", quote(p.Lockfile)), set("from", quote(p.From)))
	})
	for _, name := range slices.Sorted(maps.Keys(c.held)) {
		held := c.held[name]
		keys := []code{set("lockfile", quote(held.Lockfile)), set("from", quote(appContext))}
		if held.Scripts {
			keys = append(keys, "scripts = true")
		}
		sets = append(sets, comment("Yours to accept: "+held.Held+"."), comment(string(set(name, object(keys...)))))
	}
	var openCode, whyEnv code
	if image.Env["PATH"] != "" {
		whyEnv = comment("the tools below go before the base's own")
	}
	if image.OpenCode != nil {
		openCode = object(set("version", quote(image.OpenCode.Version)))
	}
	return resource("msb_image", "agent",
		set("name", quote("agent")),
		set("base", text(image.Base)),
		set("dockerfile", object(set("from", text(image.Dockerfile.From)), set("target", text(image.Dockerfile.Target)), set("args", object(entries(image.Dockerfile.Args, quote)...)))),
		set("contexts", object(entries(image.Contexts, quote)...)),
		set("lock_file", quote(image.LockFile)),
		set("packages", list(image.Packages)),
		join([]code{set("env", object(entries(image.Env, quote)...)), whyEnv}, " "),
		set("opencode", openCode),
		set("tools", lines(tools...)),
		set("prebake", lines(sets...)),
	)
}

// gitSecret is a comment, because only the user can say whether the agent may push.
func (c *Config) gitSecret() code {
	service := c.gitPreset()
	if service == "" {
		return ""
	}
	return join([]code{
		comment("To let the agent push, add this secret's binding to the sandbox's secrets."),
		comment(`resource "msb_secret" "git" {`),
		comment("  service  = " + string(quote(service))),
		comment("  from_env = " + string(quote(strings.ToUpper(service)+"_TOKEN"))),
		comment("}"),
	}, "\n")
}

func (c *Config) policyBlock() code {
	presets, allowed := c.opened()
	var allow []code
	for _, rule := range allowed {
		allow = append(allow, quote(rule)+",")
	}
	if c.lacksRegistries() {
		allow = append(allow, comment("After the first apply, `msbtf hosts agent` prints the lines for the image's other registries."))
	}
	for _, offer := range c.offers() {
		allow = append(allow, comment("Yours to accept: "+offer.because+" names this host."), comment(string(quote(offer.rule))+","))
	}
	return resource("msb_egress_policy", "agent", set("presets", cmp.Or(list(presets), "[]")), set("allow", enclose("[\n", join(allow, "\n"), "\n]")))
}

func (c *Config) sandboxBlock() code {
	var ports []code
	for _, port := range c.sandbox.Ports {
		var host code
		if *port.Host != port.Guest {
			host = code(fmt.Sprint(*port.Host))
		}
		ports = append(ports, object(set("guest", code(fmt.Sprint(port.Guest))), set("host", host)))
	}
	var docker code
	if c.has("docker") {
		docker = "{}"
	}
	return resource("msb_sandbox", "dev",
		set("name", quote(c.sandbox.Name)),
		"image = msb_image.agent.reference",
		set("cpus", code(fmt.Sprint(*c.sandbox.CPUs))),
		set("memory", quote(*c.sandbox.Memory)),
		set("root_disk", quote(*c.sandbox.RootDisk)),
		"egress = msb_egress_policy.agent.policy",
		"secrets = [msb_secret.model.binding]",
		set("clones", "["+object(set("host", quote(c.repositoryPath())), set("guest", quote(spec.DefaultWorkdir)))+"]"),
		set("docker", docker),
		set("ports", enclose("[", join(ports, ", "), "]")),
		set("env", lines(entries(c.sandbox.Env, quote)...)),
	)
}
