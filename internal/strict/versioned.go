package strict

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// DecodeVersioned reads a JSON object that one resource made for another. Its "version" must be
// version, and target must know each of its keys.
func DecodeVersioned[T any](text string, version int, target *T) error {
	var header struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal([]byte(text), &header); {
	case err != nil || header.Version < 1:
		return errors.New("it is not a JSON object with a version")
	case header.Version != version:
		return fmt.Errorf("it has format %d and this release reads %d, so upgrade the provider", header.Version, version)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(target)
}
