package model_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// set reads one flag of create or modify as msb's source does.
func (c *machineConfig) set(arg string, env map[string]string) error {
	flag, value, _ := strings.Cut(arg, "=")
	key, rest, paired := strings.Cut(value, "=")
	network := &c.Network
	switch flag {
	case "--quiet", "--pull", "--net-default-ingress":
	case "--name":
		c.Name = value
	case "--cpus":
		c.Resources.CPUs = number(value)
	case "--max-cpus":
		c.Resources.MaxCPUs = number(value)
	case "--memory":
		c.Resources.Memory = mebibytes(value)
	case "--max-memory":
		c.Resources.MaxMemory = mebibytes(value)
	case "--mount-disk":
		c.Disk, _, _ = strings.Cut(value, ":")
	case "--root-disk":
		root := &c.Image.Oci.RootDisk
		if path, _, isFile := strings.Cut(value, ":"); isFile {
			root.Kind, root.Path = "disk-image", path
			break
		}
		if root.Path != "" {
			return errors.New("the root disk is a user-supplied disk image; its size is determined by the image file")
		}
		if mebibytes(value) <= c.Image.Oci.RootDisk.Size {
			return fmt.Errorf("root disk size is already %d MiB; only grow is supported", c.Image.Oci.RootDisk.Size)
		}
		c.Image.Oci.RootDisk.Size = mebibytes(value)
	case "--log-level":
		c.Runtime.LogLevel = &value
	case "--workdir":
		c.Runtime.Workdir = value
	case "--env", "--env-rm":
		c.Env = slices.DeleteFunc(c.Env, func(v variable) bool { return v.Key == key })
		if !paired {
			rest = env[key]
		}
		if flag == "--env" {
			c.Env = append(c.Env, variable{key, rest})
		}
	case "--label":
		c.Labels[key] = rest
	case "--label-rm":
		delete(c.Labels, key)
	case "--secret", "--secret-rm":
		name := value[:strings.IndexAny(value+"@", ":@")]
		network.Secrets.Secrets = slices.DeleteFunc(network.Secrets.Secrets, func(s secretUse) bool { return s.Name == name })
		if flag == "--secret" {
			network.Secrets.Secrets = append(network.Secrets.Secrets, parseSecret(value))
		}
	case "--net-default-egress":
		network.Policy.DefaultEgress = value
	case "--net-rule":
		for text := range strings.SplitSeq(value, ",") {
			network.Policy.Rules = append(network.Policy.Rules, parseRule(text))
		}
	case "--dns-nameserver":
		network.DNS.Nameservers = append(network.DNS.Nameservers, value)
	case "--tls-intercept":
		network.TLS.Enabled = true
	case "--net-strict":
		network.Strict = true
	case "--port":
		parts := strings.FieldsFunc(value, func(r rune) bool { return r == ':' || r == '/' })
		network.Ports = append(network.Ports, port{parts[0], number(parts[1]), number(parts[2]), parts[3]})
	case "--mount-dir", "--mount-file", "--mount-named":
		return c.addMount(flag, value)
	default:
		return fmt.Errorf("unexpected argument '%s' found", flag)
	}
	return nil
}

func number(text string) int64 { return must(strconv.ParseInt(text, 10, 64)) }

func mebibytes(text string) int64 {
	if gibibytes, is := strings.CutSuffix(text, "G"); is {
		return number(gibibytes) << 10
	}
	return number(strings.TrimSuffix(text, "M"))
}

func (c *machineConfig) addMount(flag, value string) error {
	parts := strings.SplitN(value, ":", 3)
	if strings.ContainsAny(parts[0]+parts[1], ",;") {
		return fmt.Errorf("guest mount path must not contain ':', ';', or ',': %s", parts[1])
	}
	m := mount{Type: "Bind", Host: parts[0], Guest: parts[1], Quota: json.RawMessage("null"), HostPermissions: "private", Stat: "strict"}
	if flag == "--mount-named" {
		m.Type, m.Name, m.Host, m.Quota = "Named", m.Host, "", nil
	}
	for option := range strings.SplitSeq(parts[2], ",") {
		switch key, setting, _ := strings.Cut(option, "="); key {
		case "rw", "kind", "size":
		case "ro":
			m.Options.ReadOnly = true
		case "quota":
			m.Quota = encode(mebibytes(setting))
		case "stat-virt":
			m.Stat = setting
		case "host-perms":
			m.HostPermissions = setting
		default:
			return fmt.Errorf("unknown mount option %q", option)
		}
	}
	c.Mounts = append(c.Mounts, m)
	slices.SortFunc(c.Mounts, func(a, b mount) int {
		return cmp.Or(strings.Count(a.Guest, "/")-strings.Count(b.Guest, "/"), strings.Compare(a.Guest, b.Guest))
	})
	return nil
}

func parseSecret(text string) secretUse {
	at := strings.LastIndex(text, "@")
	name, options, _ := strings.Cut(text[:at], ":")
	pattern := func(host string) hostPattern {
		if strings.HasPrefix(host, "*.") {
			return hostPattern{Wildcard: host}
		}
		return hostPattern{Exact: host}
	}
	s := secretUse{Name: name, Placeholder: "$MSB_" + name, RequireTLS: true}
	s.Source.Kind, s.Source.Var = "env", name
	given := strings.Split(options, ",")
	s.Substitution.Headers, s.Substitution.Query, s.Substitution.Body = !slices.Contains(given, "no-headers"), slices.Contains(given, "query"), slices.Contains(given, "body")
	for _, option := range given {
		if host, is := strings.CutPrefix(option, "passthrough="); is {
			s.Passthrough = append(s.Passthrough, pattern(host))
		}
	}
	for host := range strings.SplitSeq(text[at+1:], ",") {
		s.Hosts = append(s.Hosts, pattern(host))
	}
	return s
}

func parseRule(text string) rule {
	action, rest, _ := strings.Cut(text, "@")
	r := rule{Action: action, Direction: "egress", Protocols: []string{}, Ports: []portRange{}}
	parts := strings.Split(rest, ":")
	if inner, after, bracketed := strings.Cut(rest, "]"); bracketed {
		parts = append([]string{inner}, strings.Split(after, ":")[1:]...)
	}
	switch target := parts[0]; {
	case target == "dns":
		r.Destination.Group, r.Protocols, r.Ports = "host", []string{"udp", "tcp"}, []portRange{{53, 53}}
	case strings.Contains(target, "/"):
		r.Destination.CIDR = strings.TrimPrefix(target, "[")
	case strings.HasPrefix(target, "*."):
		r.Destination.Suffix = target[2:]
	case strings.ContainsAny(target, ".="):
		r.Destination.Domain = strings.TrimPrefix(target, "domain=")
	default:
		r.Destination.Group = strings.NewReplacer("meta", "metadata", "-", "_").Replace(target)
	}
	if len(parts) > 1 && parts[1] != "any" {
		r.Protocols = []string{parts[1]}
	}
	if len(parts) > 2 {
		first, last, _ := strings.Cut(parts[2], "-")
		r.Ports = []portRange{{number(first), number(cmp.Or(last, first))}}
	}
	return r
}

// reaches is msb's verdict on a TCP connection to a name: the first rule that matches decides.
func (c *machineConfig) reaches(host string, port int64) bool {
	for _, r := range c.Network.Policy.Rules {
		to := r.Destination
		named := to.Domain == host || to.Group == "public" || (to.Suffix != "" && strings.HasSuffix("."+host, "."+to.Suffix))
		if named && (len(r.Ports) == 0 || (r.Ports[0].Start <= port && port <= r.Ports[0].End)) {
			return r.Action == "allow"
		}
	}
	return c.Network.Policy.DefaultEgress != "deny"
}

func (c *machineConfig) variable(key string) string {
	if i := slices.IndexFunc(c.Env, func(v variable) bool { return v.Key == key }); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}
