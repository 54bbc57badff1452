package program

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

const (
	project = "terraform-provider-msb"
	// releases has a directory for each tag.
	releases        = "https://github.com/msb-terraform/" + project + "/releases/download"
	maxDownload     = 512 << 20
	downloadTimeout = 15 * time.Minute
)

// signingKey is set by the linker in a release. It is the public key that signs the release, in base64.
var signingKey string

// Release is where the other builds of one version are published.
type Release struct {
	Version, URL string
	// Key is empty for a build that is no release.
	Key string
}

// ReleaseOf is that of this program.
func ReleaseOf(version string) Release { return Release{version, releases, signingKey} }

// fetch gives a build in dir, and downloads it first if need be.
func (r Release) fetch(ctx context.Context, dir, platform string) (string, error) {
	if r.Key == "" {
		return "", fmt.Errorf("version %s is no release, so its program for that cannot be downloaded", r.Version)
	}
	name := fmt.Sprintf("%s_%s_%s", project, r.Version, strings.ReplaceAll(platform, "/", "_"))
	path := filepath.Join(dir, name)
	// Several hosts may need the same build at once.
	unlock, err := hostfile.Lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	hostfile.Expire(dir, unusedFor)
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	archive, err := r.checkedArchive(ctx, name+".zip")
	if err != nil {
		return "", fmt.Errorf("the release's program for that cannot be used: %w", err)
	}
	program, err := archive.Open(project + "_v" + r.Version)
	if err != nil {
		return "", fmt.Errorf("%s.zip lacks the program: %w", name, err)
	}
	defer program.Close()
	return path, hostfile.WriteFrom(path, program, 0o600)
}

func (r Release) checkedArchive(ctx context.Context, name string) (*zip.Reader, error) {
	list := fmt.Sprintf("%s_%s_SHA256SUMS", project, r.Version)
	sums, err := r.get(ctx, list)
	if err != nil {
		return nil, err
	}
	signature, err := r.get(ctx, list+".sig")
	if err != nil {
		return nil, err
	}
	keys, err := openpgp.ReadKeyRing(base64.NewDecoder(base64.StdEncoding, strings.NewReader(r.Key)))
	if err == nil {
		_, err = openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not signed with the key of this release: %w", list, err)
	}
	archive, err := r.get(ctx, name)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(strings.Split(string(sums), "\n"), fmt.Sprintf("%x  %s", sha256.Sum256(archive), name)) {
		return nil, errors.New(name + " does not have the checksum that was signed")
	}
	return zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
}

func (r Release) get(ctx context.Context, name string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL+"/v"+r.Version+"/"+name, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", request.URL, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDownload))
}
