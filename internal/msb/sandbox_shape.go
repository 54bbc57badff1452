package msb

import "github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"

// checkSandboxShape names each key that sandboxReport reads. msb may add others.
func checkSandboxShape(report shape) {
	report.has("name", "status", "created_at", "config", "pending_changes").lists("active_config")
	checkConfigShape(report.at("config"))
	checkConfigShape(report.at("active_config"))
}

func checkConfigShape(config shape) {
	checkUsesShape(config)
	config.has("image", "env", "runtime", "resources", "network")
	config.at("mounts").each(func(mount shape) {
		mount.has("guest", "options").at("options").has("readonly")
		if mount.at("type").value == "Bind" {
			mount.has("host").lists("quota_mib")
		}
	})
	config.at("env").each(func(variable shape) { variable.has("key", "value") })
	config.at("runtime").lists("workdir", "log_level")
	config.at("resources").has("cpus", "max_cpus", "memory_mib", "max_memory_mib")
	config.at("image").oneOf("Oci", "Bind", "DiskImage")
	image := config.at("image").at("Oci").has("reference")
	root := image.optional("root_disk", "kind", image).has("kind")
	switch root.at("kind").oneOf(microvm.RootDiskManaged, microvm.RootDiskImage, "flat", "tmpfs") {
	case microvm.RootDiskManaged:
		// msb may leave the size out, to mean its default.
		if root.otherKey("kind") != "" {
			root.has("size_mib")
		}
	case microvm.RootDiskImage:
		root.has("path")
	}
	checkNetworkShape(config.at("network"), config)
}

// checkUsesShape covers what tells whose a sandbox is, and which image and volumes it needs.
func checkUsesShape(config shape) {
	config.has("labels", "mounts").lists("manifest_digest")
	config.at("mounts").each(func(mount shape) {
		if mount.has("type").at("type").oneOf("Bind", "Named", "Tmpfs", "DiskImage", "Owned") == "Named" {
			mount.has("name")
		}
	})
}

func checkNetworkShape(network, config shape) {
	network.has("ports", "trust_host_cas").lists("max_connections")
	network.at("ports").each(func(port shape) { port.has("host_bind", "host_port", "guest_port", "protocol") })
	if !predatesStrict(network) {
		network.has("strict")
	}
	policy := network.optional("policy", "default_egress", config).has("default_egress", "rules")
	policy.at("default_egress").oneOf("allow", "deny")
	policy.at("rules").each(func(rule shape) {
		rule.has("action", "direction", "destination", "protocols", "ports")
		rule.at("action").oneOf("allow", "deny")
		rule.at("direction").oneOf("egress", "ingress", "any")
		rule.at("destination").textOf("any", "group", "domain", "domain_suffix", "cidr")
		rule.at("ports").each(func(ports shape) { ports.has("start", "end") })
	})
	network.optional("dns", "nameservers", config).has("nameservers", "rebind_protection")
	network.optional("tls", "intercepted_ports", config).has("enabled", "intercepted_ports", "upstream_ca_cert")
	network.optional("secrets", "allowed_hosts", config).has("secrets").at("secrets").each(checkSecretShape)
	limiter := network.optional("rate_limiter", "refill_time_ms", config)
	limiter.only("egress", "ingress")
	for _, direction := range []shape{limiter.at("egress"), limiter.at("ingress")} {
		direction.only("bandwidth", "ops")
		direction.at("bandwidth").has("size")
		direction.at("ops").has("size")
	}
}

// predatesStrict tells the settings of a VM that msb 0.6.17 or earlier made. msb reports them as they were stored.
func predatesStrict(network shape) bool {
	return network.otherKey("enabled", "interface", "ports", "policy", "dns", "tls", "secrets", "max_connections", "rate_limiter", "trust_host_cas", "outbound_proxy") == ""
}

func checkSecretShape(secret shape) {
	secret.has("env_var", "placeholder", "allowed_hosts")
	// msb 0.6 has injection in the place of substitution.
	if secret.at("injection").value == nil {
		secret.has("substitution").at("substitution").has("headers", "query", "body")
		for _, pattern := range []string{"exact", "wildcard"} {
			secret.optional("passthrough_hosts", pattern, secret.without("allowed_hosts"))
		}
	}
	for _, key := range []string{"allowed_hosts", "passthrough_hosts"} {
		secret.at(key).each(func(host shape) { host.textOf("any", "exact", "wildcard") })
	}
}
