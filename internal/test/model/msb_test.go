package model_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
)

// store is a simulated msb 0.7.2. It does its steps in the order of msb's source, and refuses in its words.
type store struct {
	Home     string
	Machines map[string]*machine
	Volumes  map[string]listedVolume
	// Images has the digest of each reference that the provider may have registered.
	Images map[string]string
	Clock  int
}

type machine struct {
	Status, CreatedAt string
	Config            machineConfig
	Active            *machineConfig
	// Foreign marks one that the test made for somebody else.
	Foreign bool

	// These last for one boot.
	BootID  string
	Values  map[string]string
	Started []string
}

// invocation is one run of msb.
type invocation struct {
	args  []string
	env   map[string]string
	stdin io.Reader
	// half ends the run between its change to the files and its change to the database.
	half bool
}

func (i invocation) command() string {
	if i.args[0] == "volume" || i.args[0] == "image" {
		return i.args[0] + " " + i.args[1]
	}
	return i.args[0]
}

// errReported is a failure that msb explains on its standard output alone.
var errReported = errors.New("")

func (s *store) now() string {
	s.Clock++
	return time.Unix(1_800_000_000, int64(s.Clock)).UTC().Format("2006-01-02T15:04:05.000000000+00:00")
}

func (s *store) dir(kind, name string) string { return filepath.Join(s.Home, kind, name) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (s *store) run(call invocation) (string, error) {
	switch call.command() {
	case "--version":
		return "msb 0.7.2\n", nil
	case "context":
		return `{"kind":"local","source":"default"}`, nil
	case "images":
		return s.listImages(), nil
	case "load":
		s.load(call)
		return "", nil
	case "image rm":
		for _, reference := range call.args[slices.Index(call.args, "--")+1:] {
			delete(s.Images, reference)
		}
		return "", nil
	case "image inspect":
		if reference := call.args[len(call.args)-1]; s.Images[reference] != "" {
			return s.inspectImage(reference), nil
		} else if !strings.HasPrefix(reference, "base:") {
			return "", fmt.Errorf("image not found: %s", reference)
		}
		return `{"digest":"sha256:6f30","config":{"env":["PATH=/usr/local/bin:/usr/sbin:/usr/bin","IMG=1","MALFORMED"],"labels":{"il":"x","service.name":"x"},"user":null,"working_dir":"/home/ubuntu"}}`, nil
	case "ls":
		var listed []string
		for _, name := range slices.Sorted(maps.Keys(s.Machines)) {
			listed = append(listed, fmt.Sprintf(`{"name":%q,"status":%q}`, name, s.Machines[name].Status))
		}
		return "[" + strings.Join(listed, ",") + "]", nil
	case "volume ls":
		return string(encode(slices.AppendSeq([]listedVolume{}, maps.Values(s.Volumes)))), nil
	case "volume create":
		return "", s.createVolume(call)
	case "volume rm":
		return "", s.removeVolume(call)
	case "create":
		return "", s.create(call)
	}
	name := call.args[1]
	vm := s.Machines[name]
	if vm == nil {
		return "", fmt.Errorf("sandbox not found: %s", name)
	}
	switch call.command() {
	case "inspect":
		return string(vm.report()), nil
	case "start":
		return "", s.start(vm, call.env)
	case "pause":
		vm.Status = "Paused"
		return "", nil
	case "resume":
		vm.Status = "Running"
		return "", nil
	case "stop":
		if vm.Status == "Paused" && !slices.Contains(call.args, "--force") {
			return "", fmt.Errorf("cannot gracefully stop paused sandbox '%s'; resume it first or explicitly kill it", name)
		}
		vm.halt("Stopped")
		return "", nil
	case "modify":
		out, err := vm.modify(call)
		if root := vm.Config.Image.Oci.RootDisk; root.Path == "" && exists(s.rootDisk(vm.Config)) {
			check(os.Truncate(s.rootDisk(vm.Config), root.Size<<20))
		}
		return out, err
	case "exec":
		return vm.exec(call.args[slices.Index(call.args, "--")+1:])
	case "rm":
		if vm.Active != nil {
			return "", fmt.Errorf("sandbox still running: cannot remove sandbox '%s': still running", name)
		}
		if check(os.RemoveAll(s.dir("sandboxes", name))); !call.half {
			delete(s.Machines, name)
		}
		return "", nil
	}
	panic("the simulated msb has no command " + call.command())
}

func (s *store) createVolume(call invocation) error {
	name := call.args[2]
	if exists(s.dir("volumes", name)) {
		return fmt.Errorf("volume already exists: %s", name)
	}
	check(os.MkdirAll(s.dir("volumes", name), 0o700))
	made := listedVolume{Name: name, Kind: "dir", CreatedAt: s.now()}
	if size, isDisk := strings.CutPrefix(call.args[len(call.args)-1], "--size="); isDisk {
		made.Kind, made.Capacity = "disk", new(mebibytes(size)<<20)
	}
	if !call.half {
		s.Volumes[name] = made
	}
	return nil
}

func (s *store) removeVolume(call invocation) error {
	name := call.args[2]
	if _, listed := s.Volumes[name]; !listed {
		return fmt.Errorf("volume not found: %s", name)
	}
	if delete(s.Volumes, name); call.half {
		return nil
	}
	return os.RemoveAll(s.dir("volumes", name))
}

func (s *store) create(call invocation) error {
	c := machineConfig{Env: []variable{{"PATH", "/usr/local/bin:/usr/sbin:/usr/bin"}, {"IMG", "1"}}, Labels: map[string]string{"il": "x"}}
	c.Image.Oci.Reference, c.Runtime.Workdir, c.Network.Policy.DefaultEgress = call.args[1], "/home/ubuntu", "allow"
	c.Digest = cmp.Or(s.Images[call.args[1]], digest.FromString(call.args[1]).String())
	for _, arg := range call.args[2:] {
		if err := c.set(arg, call.env); err != nil {
			return err
		}
	}
	root := &c.Image.Oci.RootDisk
	if root.Size == 0 && root.Path == "" {
		root.Size = 4096
	}
	if s.Machines[c.Name] != nil || exists(s.dir("sandboxes", c.Name)) {
		return fmt.Errorf("sandbox already exists: sandbox '%s' already exists; remove it, start the stopped sandbox, or recreate with .replace()", c.Name)
	}
	if check(os.MkdirAll(s.dir("sandboxes", c.Name), 0o700)); call.half {
		return nil
	}
	if root.Path == "" {
		writeDisk(s.rootDisk(c), diskHeader{s.now(), c.Image.Oci.Reference})
		check(os.Truncate(s.rootDisk(c), root.Size<<20))
	}
	s.Machines[c.Name] = &machine{Status: "Stopped", CreatedAt: s.now(), Config: c}
	return s.start(s.Machines[c.Name], call.env)
}

func (s *store) start(vm *machine, env map[string]string) error {
	switch {
	case vm.Status == "Running":
		return fmt.Errorf("sandbox still running: cannot start sandbox '%s': already running", vm.Config.Name)
	case !exists(s.dir("sandboxes", vm.Config.Name)):
		return fmt.Errorf("sandbox state missing for '%s': %s", vm.Config.Name, s.dir("sandboxes", vm.Config.Name))
	}
	values := map[string]string{}
	for _, use := range vm.Config.Network.Secrets.Secrets {
		if values[use.Name] = env[use.Name]; env[use.Name] == "" {
			return fmt.Errorf("secret %s: host environment variable %[1]s is not set", use.Name)
		}
	}
	for _, m := range vm.Config.Mounts {
		if _, listed := s.Volumes[m.Name]; m.Name != "" && !listed {
			return fmt.Errorf("volume not found: %s", m.Name)
		}
	}
	vm.Status, vm.Active, vm.BootID, vm.Values = "Running", new(clone(vm.Config)), s.now(), values
	return nil
}

func (vm *machine) halt(status string) {
	vm.Status, vm.Active, vm.BootID, vm.Values, vm.Started = status, nil, "", nil, nil
}

func (vm *machine) modify(call invocation) (string, error) {
	next, running := clone(vm.Config), vm.Status == "Running"
	active, values := clone(vm.Active), maps.Clone(vm.Values)
	for _, arg := range call.args[4:] {
		if err := next.set(arg, call.env); err != nil {
			return "", err
		}
		if !running {
			continue
		}
		flag, value, _ := strings.Cut(arg, "=")
		name := value[:strings.IndexAny(value+"@", ":@")]
		switch {
		case flag == "--cpus", flag == "--memory":
		case flag == "--secret-rm":
			delete(values, name)
		case flag == "--secret" && values[name] != "":
			values[name] = call.env[name]
		default:
			return fmt.Sprintf(`{"applied":false,"changes":[{"field":%q,"disposition":"requires restart"}]}`, flag[2:]), errReported
		}
		check(active.set(arg, call.env))
	}
	if vm.Active, vm.Values = active, values; !call.half {
		vm.Config = next
	}
	return `{"applied":true}`, nil
}

// exec answers the provider's scripts by their names.
func (vm *machine) exec(args []string) (string, error) {
	if args[0] != "/bin/sh" {
		vm.Started = append(vm.Started, args[0])
		return "", nil
	}
	if len(args) == 3 {
		return "/home/ubuntu", nil // A helper VM is asked for its user's home.
	}
	switch script, given := args[3], args[4:]; {
	case script == "prune":
		writeDisk(vm.Config.Disk, diskHeader{readDisk(vm.Config.Disk).Work, vm.Config.Image.Oci.Reference})
		return "pruned\n", nil
	case script == "hello":
		return vm.BootID + "\n1000:1000\n" + strings.Join(given[1:], "\n"), nil
	case script == "start":
		vm.Started = append(vm.Started, given[1])
	case script == "ready" && given[0] != vm.BootID:
		return "the VM was restarted outside Terraform", errReported
	case script == "ready" && given[2] != "" && !slices.Contains(vm.Started, strings.TrimPrefix(given[2], "pgrep ")):
		return "the on_start command is not ready", errReported
	}
	return "", nil
}
