package spec

import (
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

var userAndGroup = lexical.Pattern(`^([a-z_][a-z0-9_-]*|[0-9]{1,9})(:([a-z_][a-z0-9_-]*|[0-9]{1,9}))?$`)

// FileMode is the key `mode`. It is 0 when the key is absent or invalid.
func (s Step) FileMode() fs.FileMode {
	mode, err := strconv.ParseUint(strings.TrimPrefix(s.Mode, "0o"), 8, 9)
	if err != nil {
		return 0
	}
	return fs.FileMode(mode)
}

// IsFor reports whether the image of a platform has this step.
func (s Step) IsFor(platform string) bool {
	return s.Platform == "" || PlatformName(s.Platform) == platform
}

// DownloadName is what the file of the key `download` is called.
func (s Step) DownloadName() string {
	if parsed, err := url.Parse(s.Download); err == nil {
		if name := path.Base(path.Clean("/" + parsed.Path)); name != "/" {
			return name
		}
	}
	return "download"
}

func (c *checker) step(at strict.Path, step Step) {
	kinds := count(step.Copy, step.Run, step.Download)
	if step.Content != nil {
		kinds++
	}
	if kinds != 1 {
		c.Addf(at, "give exactly one of copy, content, run and download")
		return
	}
	if step.Platform != "" {
		c.platform(at.Key("platform"), step.Platform)
	}
	kind := "run"
	switch {
	case step.Content != nil:
		kind = "content"
		c.content(at, step)
	case step.Copy != "":
		kind = "copy"
		c.contextPath(at.Key("copy"), step.Copy)
		c.from(at, step.From)
		c.patterns(at.Key("exclude"), step.Exclude)
		c.destination(at, step)
	case step.Download != "":
		kind = "download"
		c.download(at, step)
		c.destination(at, step)
	default:
		c.run(at, step)
	}
	for _, key := range []struct {
		name  string
		given bool
		kinds []string
	}{
		{"from", step.From != "", []string{"copy"}},
		{"exclude", step.Exclude != nil, []string{"copy"}},
		{"sha256", step.SHA256 != "", []string{"download"}},
		{"unpack", step.Unpack, []string{"download"}},
		{"strip_components", step.StripComponents != 0, []string{"download"}},
		{"to", step.To != "", []string{"copy", "content", "download"}},
		{"owner", step.Owner != "", []string{"copy", "content", "download"}},
		{"mode", step.Mode != "", []string{"copy", "content", "download"}},
		{"user", step.User != "", []string{"run"}},
		{"workdir", step.Workdir != "", []string{"run"}},
		{"env", step.Env != nil, []string{"run"}},
		{"cache", step.Cache != nil, []string{"run"}},
		{"secrets", step.Secrets != nil, []string{"run"}},
		{"secret_env", step.SecretEnv != nil, []string{"run"}},
	} {
		if key.given && !slices.Contains(key.kinds, kind) {
			c.Addf(at.Key(key.name), "goes with %s, not with %s: remove it", strings.Join(key.kinds, " or "), kind)
		}
	}
}

func (c *checker) content(at strict.Path, step Step) {
	if len(*step.Content) > maxArgument {
		c.Addf(at.Key("content"), "is longer than 128 KiB: put the text in a file, and copy that")
	}
	if c.destination(at, step); step.To != "" && strings.HasSuffix(c.image.GuestPath(step.To), "/") {
		c.Addf(at.Key("to"), "%q is a directory: give the file's whole path", step.To)
	}
}

func (c *checker) checks(at strict.Path, scripts []string) {
	if len(scripts) > MaxSteps {
		c.Addf(at, "has %d checks and the limit is %d: join some", len(scripts), MaxSteps)
	}
	for n, script := range scripts {
		if strings.TrimSpace(script) == "" {
			c.Addf(at.Index(n), "is empty, and could never fail: give a command, or remove it")
		}
		c.script(at.Index(n), script)
	}
}

func (c *checker) script(at strict.Path, script string) {
	if len(script) > maxArgument {
		c.Addf(at, "is longer than 128 KiB: put the script in a file, copy it and run that")
	}
	c.text(at, script)
}

func (c *checker) download(at strict.Path, step Step) {
	c.url(at.Key("download"), step.Download)
	c.checksum(at, "sha256", step.SHA256)
	if name := step.DownloadName(); !step.Unpack && (HasWhiteout(name) || !utf8.ValidString(name)) {
		c.Addf(at.Key("download"), "ends in %q, which no file of an image can be called: fetch it in a run step, under another name", name)
	}
	switch {
	case step.StripComponents < 0:
		c.Addf(at.Key("strip_components"), "must be 0 or more")
	case step.StripComponents > 0 && !step.Unpack:
		c.Addf(at, "strip_components goes only with unpack = true")
	}
	if step.Unpack && step.Mode != "" {
		c.Addf(at.Key("mode"), "does not go with unpack, which keeps the archive's modes: remove it")
	}
}

func (c *checker) destination(at strict.Path, step Step) {
	if c.required(at, "to", step.To != "") {
		c.guestPath(at.Key("to"), step.To)
	}
	c.user(at.Key("owner"), step.Owner)
	if step.Mode != "" && step.FileMode() == 0 {
		c.Addf(at.Key("mode"), "%q is not a mode: give octal permissions from \"0001\" to \"0777\", such as \"0644\"", step.Mode)
	}
}

func (c *checker) run(at strict.Path, step Step) {
	c.script(at.Key("run"), step.Run)
	c.user(at.Key("user"), step.User)
	c.guestPath(at.Key("workdir"), step.Workdir)
	c.env(at.Key("env"), step.Env)
	c.env(at.Key("secret_env"), step.SecretEnv)
	for _, variable := range sortedKeys(step.SecretEnv) {
		c.secretName(at.Key("secret_env").Key(variable), step.SecretEnv[variable])
	}
	for n, name := range step.Secrets {
		c.secretName(at.Key("secrets").Index(n), name)
	}
	for n, dir := range step.Cache {
		at := at.Key("cache").Index(n)
		if !path.IsAbs(dir) || slices.Contains(systemDirs, path.Clean(dir)) {
			c.Addf(at, "%q cannot be a cache: give the absolute path of a directory of its own, such as /root/.cache/pip", dir)
		}
		c.guestPath(at, dir)
	}
}
