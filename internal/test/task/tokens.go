package task

import (
	"crypto/rand"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// Tokens stands for a server whose tokens expire. A file has the newest one, for a secret's source to read.
type Tokens struct {
	// Life is how long a token is good after it was last in the file.
	Life time.Duration

	mu      sync.Mutex
	ends    map[string]time.Time
	used    []string
	refused int
}

// Mint puts a new token into the file.
func (t *Tokens) Mint(file string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ends == nil {
		t.ends = map[string]time.Time{}
	}
	for token, end := range t.ends {
		if end.IsZero() {
			t.ends[token] = time.Now().Add(t.Life)
		}
	}
	token := rand.Text()
	t.ends[token] = time.Time{}
	if err := os.WriteFile(file+".new", []byte(token), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// Guard gives a request with a good token in the header to the API for that token, and refuses any other.
func (t *Tokens) Guard(header string, api func(token string) http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := strings.TrimPrefix(r.Header.Get(header), "Bearer "); t.take(token) {
			api(token).ServeHTTP(w, r)
		} else {
			refuse(w, http.StatusUnauthorized, "authentication_error", "the token has expired")
		}
	})
}

func (t *Tokens) take(token string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	end, known := t.ends[token]
	if !known || (!end.IsZero() && time.Now().After(end)) {
		t.refused++
		return false
	}
	if !slices.Contains(t.used, token) {
		t.used = append(t.used, token)
	}
	return true
}

// Used gives the tokens that requests have come with, in order, and counts the requests that were refused.
func (t *Tokens) Used() (tokens []string, refused int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.used), t.refused
}
