package model_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var hostileParts = []string{
	"a", "B", "test", "1", ".", "_", "-", "--", "--name=x", " ", "\t", "\n", "\r", "'", `"`, `\`, "`id`", "$(id)", "${HOME}", "$X", "%s", "*", "#", "&", "|", ">",
	",", ":", ";", "=", "@", "/", "..", ":ro", ",allow@any", "é", "日本", "\u202e", "\x00", "\x1b[2K",
}

func hostile(random *rand.Rand) (text string) {
	for range 1 + random.IntN(3) {
		text += pick(random, hostileParts...)
	}
	return text
}

// textField is one place for text. In arguments and secret, %s is the text as JSON.
type textField struct {
	attribute, arguments, secret string
	// around makes more of the texts acceptable.
	around string
	// arrived gives what msb should have, and what it has.
	arrived func(vm *machine, text string) (want, have string)
}

var textFields = []textField{
	{"name", `"name": %s`, "", "a%s", func(vm *machine, text string) (string, string) { return text, vm.Config.Name }},
	{"image", `"image": %s`, "", "base:1%s", func(vm *machine, text string) (string, string) { return text, vm.Config.Image.Oci.Reference }},
	{"env", `"env": {%s: "v"}`, "", "%s", func(vm *machine, text string) (string, string) { return "v", vm.Config.variable(text) }},
	{"env", `"env": {"A": %s}`, "", "%s", func(vm *machine, text string) (string, string) { return text, vm.Config.variable("A") }},
	{"labels", `"labels": {%s: "v"}`, "", "%s", func(vm *machine, text string) (string, string) { return "v", vm.Config.Labels[text] }},
	{"labels", `"labels": {"a": %s}`, "", "%s", func(vm *machine, text string) (string, string) { return text, vm.Config.Labels["a"] }},
	{"workdir", `"workdir": %s`, "", "/w%s", func(vm *machine, text string) (string, string) { return path.Clean(text), vm.Config.Runtime.Workdir }},
	{"mounts", `"mounts": [{"host": "/usr/share/common-licenses", "guest": %s}]`, "", "/w%s", func(vm *machine, text string) (string, string) { return path.Clean(text), vm.Config.Mounts[0].Guest }},
	{"mounts", `"mounts": [{"host": %s, "guest": "/w"}]`, "", "DIR/shared%s", func(vm *machine, text string) (string, string) { return path.Clean(text), vm.Config.Mounts[0].Host }},
	{"on_start", `"on_start": [{"run": %s}]`, "", "%s", func(vm *machine, text string) (string, string) { return text, vm.Started[len(vm.Started)-1] }},
	{"session", `"session": {"session_id": %s, "provider": "p", "model": "m"}`, "", "%s", func(vm *machine, text string) (string, string) {
		return text, decode[struct {
			ID string `json:"session_id"`
		}]([]byte(vm.Config.variable("SESSION_CONFIG"))).ID
	}},
	{"name", "", `"name": %s, "hosts": ["a.test"], "value_wo": "v4lue"`, "A%s", func(vm *machine, text string) (string, string) { return "v4lue", vm.Values[text] }},
	{"value_wo", "", `"name": "A", "hosts": ["a.test"], "value_wo": %s`, "v4lue%s", func(vm *machine, text string) (string, string) { return text, vm.Values["A"] }},
	{"hosts", "", `"name": "A", "hosts": [%s], "value_wo": "v4lue"`, "a%sa.test", func(vm *machine, text string) (string, string) {
		network := vm.Config.Network
		var rules []string
		for _, r := range network.Policy.Rules {
			rules = append(rules, r.Action+" "+r.Destination.Domain)
		}
		host := strings.ToLower(text)
		return fmt.Sprint([]hostPattern{{Exact: host}}, []string{"allow " + host}), fmt.Sprint(network.Secrets.Secrets[0].Hosts, rules)
	}},
}

func TestTextArrivesAsItIsOrIsRefused(t *testing.T) {
	testenv.NotInShort(t)
	seeds, refused := count(8, 60)*len(textFields), 0
	inWorld(t, func(w *world) {
		empty := w.snapshot()
		for seed := range seeds {
			w.restore(empty)
			field := textFields[seed%len(textFields)]
			text := fmt.Sprintf(strings.Replace(field.around, "DIR", w.dir, 1), hostile(rand.New(rand.NewPCG(uint64(seed), 1))))
			about := fmt.Sprintf("seed %d: %q in %s", seed, text, field.attribute)
			if strings.HasPrefix(filepath.Clean(text), w.dir+"/shared") {
				_ = os.MkdirAll(text, 0o700)
			}
			arguments := fmt.Sprintf(field.arguments, encode(text))
			var blocks []block
			if field.secret != "" {
				blocks, arguments = []block{declare("msb_secret.a", "{"+field.secret+"}", encode(text))}, `"secrets": ["ref:msb_secret.a.binding"]`
			}
			// Of two equal keys, the later counts.
			err := w.apply(append(blocks, declare("msb_sandbox.text", `{"name": "text", "image": "base:1", %s}`, arguments)))
			if err != nil {
				refused++
				require.Regexp(w.t, "^Invalid (sandbox|secret): "+field.attribute, err.Error(), about)
				require.Empty(w.t, w.msb.Machines, about)
				continue
			}
			require.Len(w.t, w.msb.Machines, 1, about)
			for _, vm := range w.msb.Machines {
				want, have := field.arrived(vm, text)
				require.Equal(w.t, want, have, about)
			}
		}
	})
	t.Logf("%d texts: %d arrived and %d were refused", seeds, seeds-refused, refused)
}
