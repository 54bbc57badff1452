package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tonistiigi/go-csvvalue"
)

// Cache is a build cache in a registry or in a directory.
type Cache struct {
	Reference, Dir string
	// Mode is "max" for every step, or "min" for those whose layers are in the image.
	Mode string
}

// ParseCache reads a cache as docker buildx writes it. Other types than these two take tokens
// among their options, which would land in the state.
func ParseCache(text string) (Cache, error) {
	if !strings.Contains(text, "=") {
		_, err := parseHosted(text)
		return Cache{Reference: text, Mode: "max"}, err
	}
	fields, err := csvvalue.Fields(text, nil)
	if err != nil {
		return Cache{}, errors.New("has a stray quote: quote a whole KEY=VALUE that holds a comma")
	}
	var cache Cache
	var kind string
	for _, field := range fields {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "type":
			kind = value
		case "ref":
			cache.Reference = value
		case "src", "dest":
			cache.Dir = value
		case "mode":
			cache.Mode = value
		default:
			return Cache{}, fmt.Errorf("%.20q is not a cache's option: use type, ref, src, dest and mode", key)
		}
	}
	switch cache.Mode = cmp.Or(cache.Mode, "max"); {
	case cache.Mode != "max" && cache.Mode != "min":
		return Cache{}, errors.New("its mode must be max or min")
	case kind == "registry" && cache.Reference != "" && cache.Dir == "":
		_, err := parseHosted(cache.Reference)
		return cache, err
	case kind == "local" && cache.Dir != "" && cache.Reference == "":
		return cache, nil
	}
	return Cache{}, errors.New("is not a cache: write type=registry,ref=REFERENCE, or type=local with src=DIR or dest=DIR")
}
