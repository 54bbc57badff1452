package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// The compressions of a pushed image's layers.
const (
	Gzip = "gzip"
	Zstd = "zstd"
)

// Delivery says where an image goes, and where it may come from. None of it is in the hash.
type Delivery struct {
	Register  *bool    `yaml:"register" doc:"Whether to put the image into msb. Set it to false on a runner that only pushes: it then needs no msb. Default: true."`
	Push      *Push    `yaml:"push" doc:"Pushes the image to a registry, tagged with its source hash. One that is already there is not pushed again. To skip its build too, set ‹pull_from›."`
	PullFrom  string   `yaml:"pull_from" doc:"A repository that ‹push› fills. When it has this source hash the image is pulled, and no BuildKit is needed. Whoever may push there decides what you run."`
	CacheFrom []string `yaml:"cache_from" doc:"Build caches to read: an image reference, ‹type=registry,ref=REFERENCE› or ‹type=local,src=DIR›. One that is missing is skipped."`
	CacheTo   []string `yaml:"cache_to" doc:"Build caches to write after a build: an image reference, ‹type=registry,ref=REFERENCE› or ‹type=local,dest=DIR›. ‹mode› defaults to ‹max›."`
}

// Push says how an image goes to a registry.
type Push struct {
	Repository  string   `yaml:"repository" doc:"With its registry and with no tag, such as ‹ghcr.io/acme/agent›. Required."`
	Tags        []string `yaml:"tags" doc:"More tags, such as ‹latest›. They move only once the whole image is there."`
	Platforms   []string `yaml:"platforms" doc:"The platforms to build and push under one index. Default: the image's ‹platform›."`
	Compression string   `yaml:"compression" doc:"‹gzip› or ‹zstd›. Default: ‹gzip›."`
	Provenance  bool     `yaml:"provenance" doc:"Attach a SLSA provenance attestation. Default: false."`
	SBOM        bool     `yaml:"sbom" doc:"Attach an SPDX SBOM as an attestation. An image that is already pushed gets it with no build. Default: false."`
}

var tagPattern = lexical.Pattern(`^` + reference.TagRegexp.String() + `$`)

// Registers is the key `register`, with its default.
func (d Delivery) Registers() bool { return d.Register == nil || *d.Register }

// Platforms is those that are pushed, in a fixed order. It is empty when the image's own is meant.
func (d Delivery) Platforms() []string {
	var names []string
	if d.Push != nil {
		for _, platform := range d.Push.Platforms {
			names = append(names, cmp.Or(PlatformName(platform), platform))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Validate lists all that is wrong with d.
func (d Delivery) Validate() strict.Problems {
	c := &checker{}
	if d.Push != nil {
		c.push("push", *d.Push)
	}
	if d.PullFrom != "" {
		c.repository("pull_from", d.PullFrom)
	}
	for n, text := range d.CacheFrom {
		if _, err := ParseCache(text); err != nil {
			c.Addf(strict.Path("cache_from").Index(n), "%v", err)
		}
	}
	for n, text := range d.CacheTo {
		if _, err := ParseCache(text); err != nil {
			c.Addf(strict.Path("cache_to").Index(n), "%v", err)
		}
	}
	return c.Problems
}

func (c *checker) push(at strict.Path, push Push) {
	if c.required(at, "repository", push.Repository != "") {
		c.repository(at.Key("repository"), push.Repository)
	}
	for n, tag := range push.Tags {
		switch at := at.Key("tags").Index(n); {
		case !tagPattern().MatchString(tag):
			c.Addf(at, "%q is not a tag: give the part after the colon, in letters, digits and . _ -", tag)
		case hashTag().MatchString(tag):
			c.Addf(at, "%q looks like a source hash, which only a build may give: put a word before it, as in git-%[1]s", tag)
		}
	}
	for n, platform := range push.Platforms {
		c.platform(at.Key("platforms").Index(n), platform)
	}
	if !slices.Contains([]string{"", Gzip, Zstd}, push.Compression) {
		c.Addf(at.Key("compression"), "%q is not known: use gzip or zstd", push.Compression)
	}
}

func (c *checker) repository(at strict.Path, text string) {
	named, err := parseHosted(text)
	switch {
	case err != nil:
		c.Addf(at, "%v", err)
	case !reference.IsNameOnly(named):
		c.Addf(at, "has a tag or a digest, and the tag is always the source hash: use %q", named.Name())
	}
}

// parseHosted insists on a registry, so that a bare name is not sent to Docker Hub by accident.
// It repeats only a text that is a reference, because a URL may hold a password.
func parseHosted(text string) (reference.Named, error) {
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		return nil, errors.New("is not a repository: write it in lower case, with no scheme and no login, like ghcr.io/acme/agent")
	}
	if !strings.HasPrefix(text, reference.Domain(named)+"/") {
		return nil, fmt.Errorf("%q names no registry: start it with one, such as ghcr.io/ or docker.io/", text)
	}
	return named, nil
}
