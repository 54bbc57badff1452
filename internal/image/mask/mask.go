// Package mask hides build secrets in what a step prints, also when a secret is split between two writes.
package mask

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	mask = "***"
	// minSecretLine keeps a line such as "}" in a secret of several lines from being masked everywhere.
	minSecretLine = 8
)

// Secrets are the values to hide.
type Secrets struct {
	texts []string
	masks *strings.Replacer
}

// New also hides each long line of a value.
func New(values []string) *Secrets {
	s := &Secrets{}
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			s.texts = append(s.texts, value)
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLine {
				s.texts = append(s.texts, line)
			}
		}
	}
	slices.SortFunc(s.texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range s.texts {
		pairs = append(pairs, text, mask)
	}
	s.masks = strings.NewReplacer(pairs...)
	return s
}

// Hide masks a whole text.
func (s *Secrets) Hide(text string) string { return s.masks.Replace(text) }

// Split masks a part of a stream. held could be the start of a secret, and belongs before the next part.
func (s *Secrets) Split(part string) (safe, held []byte) {
	data := []byte(s.Hide(part))
	end := len(data)
	for _, text := range s.texts {
		for start := max(len(data)-len(text)+1, 0); start < end; start++ {
			if bytes.Equal(data[start:], []byte(text[:len(data)-start])) {
				end = start
			}
		}
	}
	return data[:end], data[end:]
}

// Last is what to show for the bytes that are held when their stream ends. They are at most a part
// of a secret, and a long part is still masked.
func Last(held []byte) []byte {
	if len(held) >= minSecretLine {
		return []byte(mask)
	}
	return held
}
