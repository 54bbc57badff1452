package model_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"sync"
)

// machineConfig is the part of msb's report that the provider's flags decide. The rest is replayed.
type machineConfig struct {
	Name   string            `json:"name"`
	Env    []variable        `json:"env"`
	Labels map[string]string `json:"labels"`
	Mounts []mount           `json:"mounts"`
	Digest string            `json:"manifest_digest"`
	// Disk is the file that a helper VM has mounted.
	Disk  string `json:"disk,omitempty"`
	Image struct {
		Oci struct {
			Reference string `json:"reference"`
			RootDisk  struct {
				Kind string `json:"kind,omitempty"`
				Path string `json:"path,omitempty"`
				Size int64  `json:"size_mib"`
			} `json:"root_disk"`
		}
	} `json:"image"`
	Resources struct {
		CPUs      int64 `json:"cpus"`
		MaxCPUs   int64 `json:"max_cpus"`
		Memory    int64 `json:"memory_mib"`
		MaxMemory int64 `json:"max_memory_mib"`
	} `json:"resources"`
	Runtime struct {
		LogLevel *string `json:"log_level"`
		Workdir  string  `json:"workdir"`
	} `json:"runtime"`
	Network struct {
		Policy struct {
			DefaultEgress string `json:"default_egress"`
			Rules         []rule `json:"rules"`
		} `json:"policy"`
		DNS struct {
			Nameservers []string `json:"nameservers"`
		} `json:"dns"`
		TLS struct {
			Enabled bool `json:"enabled"`
		} `json:"tls"`
		Secrets struct {
			Secrets []secretUse `json:"secrets"`
		} `json:"secrets"`
		Ports  []port `json:"ports"`
		Strict bool   `json:"strict"`
	} `json:"network"`
}

type variable struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type mount struct {
	Type            string          `json:"type"`
	Host            string          `json:"host,omitempty"`
	Name            string          `json:"name,omitempty"`
	Guest           string          `json:"guest"`
	Quota           json.RawMessage `json:"quota_mib,omitempty"`
	FollowLinks     bool            `json:"follow_root_symlinks"`
	HostPermissions string          `json:"host_permissions"`
	Stat            string          `json:"stat_virtualization"`
	Options         struct {
		NoDev    bool `json:"nodev"`
		NoExec   bool `json:"noexec"`
		NoSuid   bool `json:"nosuid"`
		ReadOnly bool `json:"readonly"`
	} `json:"options"`
}

type rule struct {
	Action      string `json:"action"`
	Direction   string `json:"direction"`
	Destination struct {
		Group  string `json:"group,omitempty"`
		Domain string `json:"domain,omitempty"`
		Suffix string `json:"domain_suffix,omitempty"`
		CIDR   string `json:"cidr,omitempty"`
	} `json:"destination"`
	Protocols []string    `json:"protocols"`
	Ports     []portRange `json:"ports"`
}

type portRange struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

type port struct {
	Address  string `json:"host_bind"`
	Host     int64  `json:"host_port"`
	Guest    int64  `json:"guest_port"`
	Protocol string `json:"protocol"`
}

type hostPattern struct {
	Exact    string `json:"exact,omitempty"`
	Wildcard string `json:"wildcard,omitempty"`
}

type secretUse struct {
	Name        string        `json:"env_var"`
	Placeholder string        `json:"placeholder"`
	Value       string        `json:"value"`
	Hosts       []hostPattern `json:"allowed_hosts"`
	Passthrough []hostPattern `json:"passthrough_hosts,omitempty"`
	RequireTLS  bool          `json:"require_tls_identity"`
	Source      struct {
		Kind string `json:"kind"`
		Var  string `json:"var"`
	} `json:"source"`
	Substitution struct {
		Headers bool `json:"headers"`
		Query   bool `json:"query"`
		Body    bool `json:"body"`
	} `json:"substitution"`
}

type listedVolume struct {
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Capacity  *int64 `json:"capacity_bytes"`
	CreatedAt string `json:"created_at"`
}

var recordings, _ = filepath.Abs("../../msb/testdata")

var recordedInspect = sync.OnceValue(func() json.RawMessage {
	return encode(decode[json.RawMessage](must(os.ReadFile(filepath.Join(recordings, "inspect-0.7.2.json")))))
})

// nilList is where Go prints null, and msb an empty list.
var nilList = regexp.MustCompile(`("(?:env|mounts|rules|protocols|ports|nameservers|secrets)":)null`)

// Most reports repeat the one before.
var lastValues, lastReport json.RawMessage

// report is what `msb inspect` printed for a real VM, with this one's values.
func (vm *machine) report() json.RawMessage {
	pending := []struct{}{}
	if vm.Status == "Running" && vm.Active.Resources != vm.Config.Resources {
		pending = append(pending, struct{}{})
	}
	values := encode(struct {
		Name      string         `json:"name"`
		Status    string         `json:"status"`
		CreatedAt string         `json:"created_at"`
		Config    machineConfig  `json:"config"`
		Active    *machineConfig `json:"active_config"`
		Pending   []struct{}     `json:"pending_changes"`
	}{vm.Config.Name, vm.Status, vm.CreatedAt, vm.Config, vm.Active, pending})
	if string(values) != string(lastValues) {
		lastValues, lastReport = values, overlay(recordedInspect(), nilList.ReplaceAll(values, []byte("$1[]")))
	}
	return lastReport
}

func overlay(base, over json.RawMessage) json.RawMessage {
	if len(base) == 0 || base[0] != '{' || over[0] != '{' {
		return over
	}
	merged := decode[map[string]json.RawMessage](base)
	delete(merged, "labels")
	for key, value := range decode[map[string]json.RawMessage](over) {
		merged[key] = overlay(merged[key], value)
	}
	return encode(merged)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func encode[T any](value T) json.RawMessage { return must(json.Marshal(value)) }

func decode[T any](data []byte) (value T) {
	check(json.Unmarshal(data, &value))
	return value
}

func clone[T any](value T) T { return decode[T](encode(value)) }
