package survival_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTextArrivesAsItWasWritten(t *testing.T) {
	t.Parallel()
	const odd = `-rf "a" 'b' ${HOME} $(id) ` + "`id`" + ` c,d:e;f=g\ é*`
	m := newModule(t)
	m.Write(odd+"/"+odd, "content")
	quoted := func(text string) string {
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		return strings.ReplaceAll(string(encoded), "${", "$${")
	}
	m.image(fmt.Sprintf(`
		workdir  = %[1]s
		env      = { IMAGE = %[2]s }
		labels   = { (%[3]s) = %[2]s }
		triggers = { (%[3]s) = %[2]s }
		steps = [
			{ name = %[2]s, copy = %[3]s, to = %[3]s },
			{ run = "printf %%s \"$STEP\" >step", env = { STEP = %[2]s }, workdir = %[3]s, cache = [%[4]s] },
		]`, quoted("/"+odd), quoted(odd+"\n"+odd), quoted(odd), quoted("/cache "+odd)))
	m.Apply()
	m.RequireEmptyPlan()
	require.Equal(t, odd+"\n"+odd, m.Store.Config(t, m.Output("reference")).Labels[odd])
	require.Equal(t, strings.Join([]string{"/" + odd, odd, odd, "./" + odd + "/" + odd, "content" + odd, odd}, "\n"),
		m.InImage(m.Output("reference"), `pwd; printf '%s\n' "$IMAGE"; find . -type f ! -name step; cat ./*/-rf* ./*/step`))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	clean := map[string]string{
		"spec.yaml": "base: dockerfile://Dockerfile\nsudo: false\nenv:\n  VERSION: 22.10\nbuild_secrets:\n  token: {from_file: jeton é.txt}\n" +
			"steps:\n  - {copy: données, to: /data}\n  - run: |\n      printf '[%s]' \"$TOKEN\" >/token\n      true\n    secret_env: {TOKEN: token}\n",
		"Dockerfile":    "FROM scratch\nADD slim.tar \\\n  /\n",
		".dockerignore": "# Ours.\ndonnées/privé\n**/*.log\n",
		"jeton é.txt":   "pässword\n",
	}
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			require.NoError(t, err)
			return encoded
		}
	}
	testenv.WriteFiles(t, m.Dir, map[string]string{"données/kept": "", "données/privé": "", "données/a.log": ""})
	require.NoError(t, os.Link(testenv.SlimBase(t), m.Path("slim.tar")))
	testenv.WriteFiles(t, m.Dir, clean)
	want := m.CLI("hash", "-f", "spec.yaml")
	require.Zero(t, want.Status, want.Stderr)
	for form, save := range map[string]func(string) string{
		"CRLF":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":                func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"byte-order mark":   func(text string) string { return "\ufeff" + text },
		"no last line end":  func(text string) string { return strings.TrimSuffix(text, "\n") },
		"stray spaces":      func(text string) string { return strings.TrimSuffix(text, "\n") + "  \n\n" },
		"UTF-16":            utf16(unicode.LittleEndian, unicode.UseBOM),
		"big-endian UTF-16": utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		for name, text := range clean {
			m.Write(name, save(text))
		}
		require.Equal(t, want, m.CLI("hash", "-f", "spec.yaml"), form)
	}
	// The secret is in no hash, so one of its forms is built.
	m.Write("jeton é.txt", utf16(unicode.LittleEndian, unicode.UseBOM)(" pässword\n"))
	built := m.CLI("build", "-f", "spec.yaml")
	require.Equal(t, "[pässword]kept\n", m.InImage(strings.TrimSpace(built.Stdout), "cat /token; ls /data"), built.Stderr)

	for _, name := range []string{"spec.yaml", "Dockerfile", ".dockerignore"} {
		for _, text := range []string{utf16(unicode.LittleEndian, unicode.IgnoreBOM)(clean[name]), "# donn\xe9es\n" + clean[name]} {
			testenv.WriteFiles(t, m.Dir, clean)
			m.Write(name, text)
			testenv.RequireAll(t, m.CLI("hash", "-f", "spec.yaml").Stderr, name, "save it as UTF-8")
		}
	}
}

func TestPastALimitTheRefusalIsQuickAndSmall(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	many := func(count int, format string) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	require.NoError(t, os.MkdirAll(m.Dir, 0o755))
	require.NoError(t, syscall.Mkfifo(m.Path("pipe"), 0o600))
	base := "\nbase: rootfs://" + testenv.SlimBase(t)
	for _, c := range []struct {
		files   map[string]string
		message string
	}{
		{map[string]string{"spec.yaml": strings.Repeat("#", 1<<20+1)}, "is larger than 1 MiB"},
		{map[string]string{"spec.yaml": "env: " + strings.Repeat("[", 500_000)}, "max depth"},
		{map[string]string{"spec.yaml": "steps: [&s {copy: a, to: /a, exclude: [" + many(2000, "x%d,") + "]}," + strings.Repeat("*s,", 200_000) + "]"}, "aliases are expanded"},
		{map[string]string{"spec.yaml": "steps: [" + many(65, "{run: r%d},") + "]" + base}, "the limit is 64"},
		{map[string]string{"spec.yaml": "steps: [" + many(40_000, "{copy: a, to: /%d},") + "]" + base}, "steps: has 40000 entries"},
		{map[string]string{"spec.yaml": "packages: [" + many(100_000, "p%d=1,") + "]" + base}, "packages: has 100000 entries and the limit is 2000"},
		{map[string]string{"spec.yaml": many(90_000, "k%d: 1\n")}, "there are more mistakes"},
		{map[string]string{"spec.yaml": "env: {A: " + strings.Repeat("a", 200_000) + "}" + base}, "env.A: is longer than 128 KiB"},
		{map[string]string{"spec.yaml": "base: dockerfile://Dockerfile", "Dockerfile": strings.Repeat("RUN a\n", 200_000)}, "is larger than 1024 KiB"},
		{map[string]string{"spec.yaml": "base: dockerfile://pipe"}, "is not a regular file"},
		{map[string]string{".dockerignore": many(6000, "**/f%d*\n")}, "the limit is 5000"},
	} {
		files := map[string]string{"spec.yaml": base, ".dockerignore": ""}
		maps.Copy(files, c.files)
		testenv.WriteFiles(t, m.Dir, files)
		// The kernel ends a run that maps more than 384 MiB, or takes 20 seconds of a processor. The worst
		// of these holds under half of that. Each thread's stack counts in full, so stacks are kept small.
		ended := testenv.Run(t, m.Command("prlimit", "--data=402653184", "--stack=1048576", "--cpu=20", testenv.Provider(t), "hash", "-f", "spec.yaml"))
		require.Equal(t, 1, ended.Status, "%s: %.500s", c.message, ended.Stderr)
		require.Contains(t, ended.Stderr, c.message)
		require.Less(t, len(ended.Stderr), 50_000)
	}

	var layers []v1.Layer
	for i := range 124 {
		layers = append(layers, static.NewLayer(testenv.Tar(t, map[string]string{"usr/bin/apt-get": fmt.Sprint(i)}), types.OCIUncompressedLayer))
	}
	deep := testenv.Image(t, runtime.GOARCH, v1.Config{}, layers...)
	dir, err := layout.Write(m.Path("deep"), empty.Index)
	require.NoError(t, err)
	require.NoError(t, dir.AppendImage(deep))
	testenv.WriteFiles(t, m.Dir, map[string]string{"spec.yaml": "{base: 'oci-layout://deep', sudo: false}", ".dockerignore": ""})
	require.Contains(t, m.CLI("build", "-f", "spec.yaml").Stderr, "make 126 layers, and the limit is 125")
}
