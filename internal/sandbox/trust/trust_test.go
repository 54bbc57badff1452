package trust

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// disk is a guest's files, below a directory to which the scripts' paths are moved.
type disk struct {
	t    *testing.T
	root string
	runs []string
}

const bundle = "/etc/ssl/certs/ca-certificates.crt"

func (d *disk) read(name string) string {
	text, _ := os.ReadFile(d.root + name)
	return string(text)
}

func (d *disk) write(name, text string) {
	require.NoError(d.t, os.MkdirAll(filepath.Dir(d.root+name), 0o700))
	require.NoError(d.t, os.WriteFile(d.root+name, []byte(text), 0o700))
}

// boot does what msb's source does with each certificate that it is given, and then sets the guest up.
func (d *disk) boot(given map[string]string) {
	require.NoError(d.t, os.RemoveAll(d.root+"/.msb"))
	for name, text := range given {
		d.write("/.msb/tls/"+name+".pem", text)
		d.write("/usr/local/share/ca-certificates/microsandbox-"+name+".crt", text)
		d.write(bundle, d.read(bundle)+text)
	}
	d.runs = nil
	moved := strings.NewReplacer("/.msb/", d.root+"/.msb/", "/etc/", d.root+"/etc/", "/usr/local/", d.root+"/usr/local/", "update-ca-", d.root+"/update-ca-",
		"/dev/msb-tls", d.root+"/dev/msb-tls")
	require.NoError(d.t, SetUp(func(script Script) (string, error) {
		d.runs = append(d.runs, script.Name)
		args := slices.Concat([]string{"-c", script.Text, script.Name}, script.Args)
		for i := range args {
			args[i] = moved.Replace(args[i])
		}
		cmd := exec.Command("sh", args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + d.root + "/" + cmp.Or(script.User, "home")}
		cmd.Stdin, cmd.Stderr = strings.NewReader(script.Input), d.t.Output()
		out, err := cmd.Output()
		return string(out), err
	}))
}

func newDisk(t *testing.T) (d *disk, msbs, hosts, public string) {
	d = &disk{t: t, root: t.TempDir()}
	read := func(name string) string {
		text, err := os.ReadFile("../egress/testdata/" + name)
		require.NoError(t, err)
		return string(text)
	}
	public = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("one that Java could not read")}))
	d.write(bundle, public)
	d.write("/root/.profile", "")
	d.write("/home/.profile", "")
	return d, read("ca.pem"), read("other-ca.pem"), public
}

func TestAKeptDiskLosesTheAuthoritiesOfAnEarlierBoot(t *testing.T) {
	for _, rebuilds := range []bool{true, false} {
		d, msbs, hosts, public := newDisk(t)
		if rebuilds {
			d.write("/public", public)
			d.write("/update-ca-certificates", fmt.Sprintf("#!/bin/sh\ncd %s; cat public $(find usr/local/share -name '*.crt') >.%s", d.root, bundle))
			hosts += public
		}
		d.boot(map[string]string{"ca": msbs, "host-cas": hosts})
		both := d.read("/etc/msb-tls/java.jks")
		assert.Contains(t, both, string(decodePEM(hosts)[0]))
		assert.NotContains(t, both, "could not read")

		d.boot(map[string]string{"ca": msbs, "host-cas": hosts})
		assert.Len(t, decodePEM(d.read(bundle)), 3, "the bundle does not grow with each boot")
		assert.Equal(t, []string{"trust", "trust-chromium"}, d.runs)

		d.boot(map[string]string{"ca": msbs})
		assert.Equal(t, public+msbs, d.read(bundle))
		assert.Equal(t, public+msbs, d.read("/etc/msb-tls/bundle.crt"))
		assert.NotContains(t, d.read("/etc/msb-tls/java.jks"), string(decodePEM(hosts)[0]))
		assert.FileExists(t, d.root+"/usr/local/bin/runc")

		another, byHand := strings.TrimSuffix(hosts, public), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("added by hand")}))
		d.write(bundle, d.read(bundle)+byHand)
		d.boot(map[string]string{"ca": another})
		assert.Equal(t, public+byHand+another, d.read(bundle))
		assert.Contains(t, d.read("/etc/msb-tls/nssdb/cert9.db"), string(decodePEM(another)[0]))

		d.boot(nil)
		assert.Equal(t, public+byHand, d.read(bundle))
		assert.NoFileExists(t, d.root+"/usr/local/bin/runc")
		assert.NoDirExists(t, d.root+"/etc/msb-tls/nssdb")
	}
}

func TestTheUsersOwnFilesStay(t *testing.T) {
	d, msbs, _, _ := newDisk(t)
	const list = "/home/.local/share/pki/nssdb/pkcs11.txt"
	d.write(list, "name=mine\n")
	d.write("/usr/local/bin/runc", "mine")
	d.boot(map[string]string{"ca": msbs})
	d.boot(map[string]string{"ca": msbs})
	assert.Regexp(t, `^name=mine\n\nlibrary=libsoftokn3.so\n.*\n.*\n\n$`, d.read(list))
	assert.NoDirExists(t, d.root+"/home/.pki", "Chromium would read it in place of the user's database")
	assert.FileExists(t, d.root+"/root/.pki/nssdb/pkcs11.txt")
	d.boot(nil)
	assert.Equal(t, "mine", d.read("/usr/local/bin/runc"))
}

func TestJavaGetsAVariableThatIsFree(t *testing.T) {
	assert.Contains(t, Environment(func(string) bool { return false }), JavaVariable)
	env := Environment(func(name string) bool { return name == JavaVariable || name == "DENO_CERT" })
	assert.Len(t, env, 1)
	assert.True(t, IsOurs("JDK_JAVA_OPTIONS", env["JDK_JAVA_OPTIONS"]))
}
