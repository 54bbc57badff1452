package sshproxy

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

// storeKey gives the store's one key, which it makes at the first use. It is both our host key and our login at msb's server.
func storeKey(ctx context.Context, client *msb.Client) (ssh.Signer, error) {
	path := filepath.Join(client.RecordsDir(), "ssh", "key")
	unlock, err := hostfile.Lock(ctx, path+".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = newKey(); err == nil {
			err = client.Files().Write(path, text, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("the key %s is damaged (%w): delete it, and a new one is made", path, err)
	}
	line := knownLine(key.PublicKey())
	if known, _ := os.ReadFile(KnownHosts(client)); string(known) != line {
		err = client.Files().Write(KnownHosts(client), []byte(line), 0o600)
	}
	return key, err
}

// PublicKey is the host key that Serve shows, as in an authorized_keys file.
func PublicKey(ctx context.Context, client *msb.Client) (string, error) {
	key, err := storeKey(ctx, client)
	if err != nil {
		return "", err
	}
	return publicText(key), nil
}

// KnownLine is the whole of a known_hosts file for a PublicKey, which may come from another machine.
func KnownLine(publicKey string) (string, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(publicKey))
	if err != nil {
		return "", err
	}
	return knownLine(key), nil
}

func knownLine(key ssh.PublicKey) string { return "* " + string(ssh.MarshalAuthorizedKey(key)) }

func newKey() ([]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "msbtf")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

func publicText(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

// KnownHosts is the file in which a client finds our host key. Serve writes it before it shows the key.
func KnownHosts(client *msb.Client) string {
	return filepath.Join(client.RecordsDir(), "ssh", "known_hosts")
}
