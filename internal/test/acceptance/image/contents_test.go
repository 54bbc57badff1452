package image_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func sha256Of[T string | []byte](data T) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(data)))
}

// integrityOf is npm's form of a checksum.
func integrityOf[T string | []byte](data T) string {
	sum := sha512.Sum512([]byte(data))
	return "sha512-" + base64.StdEncoding.EncodeToString(sum[:])
}

// serveFiles serves files over HTTPS, under a CA that the module's builds trust beside the host's own.
func (m *module) serveFiles(files map[string]string) *httptest.Server {
	dir := testenv.Dir(m.t)
	testenv.WriteFiles(m.t, dir, files)
	server := httptest.NewTLSServer(http.FileServer(http.Dir(dir)))
	m.t.Cleanup(server.Close)
	ca := filepath.Join(testenv.Dir(m.t), "ca.pem")
	require.NoError(m.t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	m.Env = append(m.Env, "NODE_EXTRA_CA_CERTS="+ca)
	return server
}

func TestAnImageIsMsbReady(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.image(`packages = ["jq"]
		workdir = "/srv/my work"
		env     = { PATH = "/app/bin:$PATH", TEXT = "$(id) 'a' \"b\"" }
		steps   = [{ run = "apt-get update && apt-get install -y tree" }]`)
	m.Apply()
	require.Equal(t, strings.Join([]string{
		"uid=1000(agent) gid=1000(agent) groups=1000(agent)", "/home/agent", "root", "/srv/my work agent",
		"/app/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/home/agent/.local/bin:/home/agent/bin", `$(id) 'a' "b"`, "agent", "",
	}, "\n"), m.inImage(`
		id; echo "$HOME"; sudo -n id -un; stat -c '%n %U' "$PWD"; echo "$PATH"; echo "$TEXT"; ls /home
		jq --version >&2; tree --version >&2
		getent passwd ubuntu || true
		sudo find /var/lib/apt/lists /var/cache/apt -type f -size +0
		find /usr/sbin/policy-rc.d /run/secrets /out 2>/dev/null || true`))

	requireOneEnvironment(t, m)

	m.image(`sudo = false`)
	m.Apply()
	require.Equal(t, "none\n", m.inImage(`command -v sudo || ls /etc/sudoers.d/agent || echo none`))
}

// requireOneEnvironment compares each way to start a command with a plain one, and prints what differs.
func requireOneEnvironment(t *testing.T, m *module) {
	const script = `
		mkdir ~/bin
		printf '#!/bin/sh\nprintenv PATH TEXT LANG TOKEN SSL_CERT_FILE PYTHONPATH\n' >~/.local/bin/show
		chmod +x ~/.local/bin/show
		compare() {
		  local show=$2
		  for how in 'bash -lc' 'bash -ic' 'bash -lic' 'sh -lc' 'sh -ic' sudo 'sudo -i' 'sudo bash -lc' 'sudo sh -lc' 'sudo sudo -iu agent'; do
		    [ "$($how "$show" 2>/dev/null)" = "$("$show")" ] || echo "$1: $how: $($how "$show" 2>&1)"
		  done
		}

		# As a sandbox adds them.
		export TOKEN='$MSB_TOKEN' SSL_CERT_FILE=/.msb/tls/ca.pem PYTHONPATH=$'/a\nPATH=/b' PATH="/opt/my tools/*:$PATH"
		compare Debian show
		PATH=/opt/x/bin:/usr/bin:/bin compare 'a whole PATH' ~/.local/bin/show
		sudo printenv HOME USER; sudo -i printenv HOME USER; sudo sudo -u agent printenv HOME USER
		sudo su - agent -c 'command -v show'

		cp /etc/profile /tmp/profile
		sudo sed -i '/^ *PATH=/s/PATH=.*/:/' /etc/profile
		printf 'PATH="/usr/sbin:/usr/bin:/snap/bin"\nLANG=C\n' | sudo tee /etc/environment >/dev/null
		echo 'session required pam_env.so readenv=1 user_readenv=0' | sudo tee -a /etc/pam.d/sudo /etc/pam.d/sudo-i >/dev/null
		compare Ubuntu show

		sed 's#^export PATH$#export PATH=/first:$PATH:/last#' /tmp/profile | sudo tee /etc/profile >/dev/null
		echo 'PATH=/profile.d:$PATH' | sudo tee /etc/profile.d/own.sh >/dev/null
		echo 'PATH=/own:$PATH' >>~/.profile
		for shell in bash sh; do PATH=/opt/x/bin:/usr/bin $shell -lc 'echo "$PATH"'; done`
	const added = "/own:/profile.d:/first:/opt/x/bin:/usr/bin:/last"
	require.Equal(t, strings.Join([]string{
		"/root", "root", "/root", "root", "/home/agent", "agent", "/home/agent/.local/bin/show", added, added, "",
	}, "\n"), m.inImage(script))
}

func TestSteps(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	archive := string(testenv.TarGz(t, map[string]string{"tool-1.0/bin/tool": "#!/bin/sh\necho tool\n", "tool-1.0/README": "read me"}))
	whiteout := string(testenv.TarGz(t, map[string]string{"etc/.wh.passwd": ""}))
	server := m.serveFiles(map[string]string{"tool.tar.gz": archive, "plain": "#!/bin/sh\necho plain\n", "whiteout.tgz": whiteout})
	testenv.WriteFiles(t, m.Dir, map[string]string{"src/a.txt": "a", "src/skip.log": "", "src/[x]*": "", "one.json": "", "two.json": "", "key": "k"})
	require.NoError(t, os.Symlink("/etc/passwd", m.Path("src/link")))
	steps := `steps = [
		{ copy = "src", to = "src", exclude = ["*.log"] },
		{ copy = "*.json", to = "/etc/app" },
		{ copy = "key", to = "/bin/" },
		{ copy = "key", to = "/etc/ssl/private/key" },
		{ copy = "key", to = "/srv/key", owner = "daemon:adm", mode = "0640" },
		{ download = "%[1]s/plain", sha256 = %[2]q, to = "/usr/local/bin/", mode = "0755" },
		{ download = "%[1]s/tool.tar.gz", sha256 = %[3]q, to = "/opt/tool", unpack = true, strip_components = 1, owner = "agent" },
		{
		  run = "echo \"$(id -un) $PWD $WORD $(cat /var/count/n 2>/dev/null)\" >ran; echo %[4]s >/var/count/n"
		  user = "agent", workdir = "src", env = { WORD = "$word" }, cache = ["/var/count"]
		},
	]`
	plain := sha256Of("#!/bin/sh\necho plain\n")
	m.image(steps, server.URL, plain, sha256Of(archive), "first")
	m.Apply()
	m.image(steps, server.URL, plain, sha256Of(archive), "second")
	require.Contains(t, m.Apply(), "steps[7] changed")
	require.Equal(t, strings.Join([]string{
		"[x]* a.txt link ran", "/etc/passwd", "one.json two.json", "agent /workspace/src $word first", "plain", "tool",
		"/workspace/src/a.txt agent:agent 644", "/etc/app/one.json root:root 644", "/bin root:root 777", "/usr/bin/key root:root 644",
		"/etc/ssl/private root:root 700", "/srv/key daemon:adm 640", "/opt/tool/README agent:agent 644", "",
	}, "\n"), m.inImage(`
		LC_ALL=C ls src | xargs; readlink src/link; ls /etc/app | xargs; cat src/ran; plain; /opt/tool/bin/tool
		stat -c '%n %U:%G %a' /workspace/src/a.txt /etc/app/one.json /bin /usr/bin/key /etc/ssl/private /srv/key /opt/tool/README
		test ! -e /var/count`))

	const download = `steps = [{ download = "%s/%s", sha256 = %q, to = "/x", unpack = %t }]`
	m.image(download, server.URL, "plain", sha256Of("other"), false)
	testenv.RequireAll(t, m.failApply(), "steps[0]: the step", "its checksum is "+plain)
	m.image(download, server.URL, "absent", sha256Of("other"), false)
	require.Contains(t, m.failApply(), "answered 404 Not Found")
	m.image(download, server.URL, "plain", plain, true)
	require.Contains(t, m.failApply(), "not a tar or zip archive")
	m.image(download, server.URL, "whiteout.tgz", sha256Of(whiteout), true)
	require.Contains(t, m.failApply(), "etc/.wh.passwd has a name that starts with .wh.")
}

func aptRepository(t *testing.T) (files map[string]string, key string) {
	return aptRepositoryOf(t, "greeter", digest.SHA256)
}

// aptRepositoryOf is a signed flat repository with two versions of a package, and one kind of checksum.
func aptRepositoryOf(t *testing.T, pkg string, sum digest.Algorithm) (files map[string]string, key string) {
	files = map[string]string{}
	field := strings.ToUpper(sum.String())
	for _, version := range []string{"1.0", "2.0"} {
		dir, name := testenv.Dir(t), pkg+"_"+version+".deb"
		control := "Package: " + pkg + "\nVersion: " + version + "\nArchitecture: all\nMaintainer: tests\nRecommends: tree\nDescription: a test\n"
		testenv.WriteFiles(t, dir, map[string]string{"root/DEBIAN/control": control, "root/usr/share/" + pkg: version})
		out, err := exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", dir+"/root", dir+"/"+name).CombinedOutput()
		require.NoError(t, err, "%s", out)
		deb, err := os.ReadFile(dir + "/" + name)
		require.NoError(t, err)
		files[name] = string(deb)
		files["Packages"] += fmt.Sprintf("%sFilename: ./%s\nSize: %d\n%s: %s\n\n", control, name, len(deb), field, sum.FromBytes(deb).Encoded())
	}
	signer, err := openpgp.NewEntity("tests", "", "", nil)
	require.NoError(t, err)
	var release, public bytes.Buffer
	signed, err := clearsign.Encode(&release, signer.PrivateKey, nil)
	require.NoError(t, err)
	_, _ = fmt.Fprintf(signed, "Date: Sat, 01 Jan 2022 00:00:00 UTC\n%s:\n %s %d Packages\n", field, sum.FromString(files["Packages"]).Encoded(), len(files["Packages"]))
	require.NoError(t, signed.Close())
	armoured, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	require.NoError(t, err)
	require.NoError(t, signer.Serialize(armoured))
	require.NoError(t, armoured.Close())
	files["InRelease"] = release.String() + "\n"
	return files, public.String() + "\n"
}

func TestAnAptSourceBehindAPrivateCA(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	// Some sources publish no SHA-256.
	files, key := aptRepositoryOf(t, "greeter", digest.SHA512)
	files["key.asc"] = key
	server := m.serveFiles(files)
	const source = `apt = { sources = { tests = { url = %q, suites = ["./"], %s } } }` + "\npackages = [%q]"

	_, otherKey := aptRepository(t)
	m.image(source, server.URL, fmt.Sprintf("key = %q", otherKey), "greeter")
	require.Contains(t, m.failApply(), "NO_PUBKEY")

	m.image(source, server.URL, fmt.Sprintf("key_url = %q, key_sha256 = %q", server.URL+"/key.asc", sha256Of(key)), "greeter")
	m.Apply()
	m.Write("key.asc", strings.ReplaceAll(key, "\n", "\r\n"))
	m.image(source, server.URL, `key_file = "key.asc"`, "greeter=1.0")
	require.Contains(t, m.Apply(), "packages: + greeter=1.0, - greeter")
	certificate := strings.Split(string(pem.EncodeToMemory(&pem.Block{Bytes: server.Certificate().Raw})), "\n")[2]
	require.Equal(t, "1.0", m.inImage(`cat /usr/share/greeter; command -v tree || true; sudo grep -rlF -e '`+certificate+`' /etc /usr/local /var /root /tmp || true`))

	m.Env = append(m.Env, "NODE_EXTRA_CA_CERTS=")
	m.RequireEmptyPlan()
}

func TestAMirrorAndAProxy(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	requests := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.URL.String()
		http.NotFound(w, r)
	}))
	defer proxy.Close()
	const password = "marked-proxy-password"
	m.image(`sudo = false
		apt   = { mirror = "http://mirror.example.test/debian/" }
		steps = [{ run = "echo $http_proxy; apt-get update || true" }]`)
	direct := m.Env
	m.Env = append(m.Env, "http_proxy=", "no_proxy=", "NO_PROXY=", "HTTP_PROXY=http://me:"+password+"@"+proxy.Listener.Addr().String())
	m.Apply()
	require.NotEmpty(t, requests)
	require.Regexp(t, `^http://mirror\.example\.test/debian(-security)?/dists/`, <-requests)
	require.Contains(t, m.buildLog(), "http://me:***@")
	require.Equal(t, "URIs: http://mirror.example.test/debian\nURIs: http://mirror.example.test/debian-security\n",
		m.inImage(`grep -rh ^URIs /etc/apt/sources.list.d | sort -u; env | grep -i _proxy || true; grep -rls `+password+` /etc /var || true`))

	m.Env = direct
	m.RequireEmptyPlan()
}

func TestAThirdPartysAptSourceThatFails(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	files, key := aptRepository(t)
	dir := testenv.Dir(t)
	testenv.WriteFiles(t, dir+"/good", files)
	testenv.WriteFiles(t, dir+"/rekeyed", files)
	serve := func() string {
		server := httptest.NewServer(http.FileServer(http.Dir(dir)))
		t.Cleanup(server.Close)
		return server.URL
	}
	// The distribution is a small repository too, so that apt is quick.
	distribution, other := serve(), serve()
	own, ownKey := aptRepositoryOf(t, "ca-certificates", digest.SHA256)
	testenv.WriteFiles(t, dir+"/own", own)
	base := func(archive string) {
		require.NoError(t, os.RemoveAll(m.Path("layout")))
		image, err := mutate.AppendLayers(standIn(t, v1.Config{}), static.NewLayer(testenv.Tar(t, map[string]string{
			"etc/apt/keyrings/key.asc": key, "etc/apt/keyrings/own.asc": ownKey,
			"etc/apt/sources.list.d/debian.sources": "Types: deb\nURIs: " + distribution + archive + "\nSuites: ./\nSigned-By: /etc/apt/keyrings/own.asc\n",
			"etc/apt/sources.list":                  "# A comment.\ndeb [arch=amd64,arm64] " + strings.Replace(other, "//", "//me:marked-password@", 1) + "/gone stable main\n",
			"etc/apt/sources.list.d/two.sources": "Types: deb\nURIs: " + other + "/rekeyed\nSuites: ./\nSigned-By: /etc/apt/keyrings/own.asc\n\n" +
				"# A comment.\nTypes: deb\nURIs: " + other + "/good\nSuites: ./\nSigned-By: /etc/apt/keyrings/key.asc\n",
		}), types.OCIUncompressedLayer))
		require.NoError(t, err)
		writeLayout(t, m.Path("layout"), image)
	}
	const image = `base = "oci-layout://layout"
		sudo     = false
		packages = ["greeter"]
	`
	base("/own")
	m.image(image)
	applied := m.Apply()
	testenv.RequireAll(t, applied, "Warning:", "apt source "+other+"/gone in /etc/apt/sources.list does not work", "apt source "+other+"/rekeyed in /etc/apt/sources.list.d/two.sources")
	require.NotContains(t, applied, "marked-password")
	require.NotContains(t, applied, other+"/good")
	require.Equal(t, "2.0", m.inImage("cat /usr/share/greeter"), "a source that works is used")

	m.image(image+`apt = { sources = { mine = { url = "%s/absent", suites = ["./"], key = %q } } }`, other, ownKey)
	testenv.RequireAll(t, m.failApply(), "packages: the step", other+"/absent")

	base("/absent")
	m.image(image)
	testenv.RequireAll(t, m.failApply(), "packages: the step", distribution+"/absent")
	m.image(image+`apt = { mirror = "%s/own" }`, distribution)
	require.Contains(t, m.Apply(), "apt source "+other+"/gone", "a mirror stands in for the distribution alone")
}
