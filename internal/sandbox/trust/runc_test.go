package trust

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Each release of Docker writes runc's files with its own code.
func TestDockerGivesTheAuthorityToContainersAndBuildsAndToNoImage(t *testing.T) {
	client, dir := testenv.Tool(t, "docker/usr/bin/docker"), testenv.Dir(t)
	testenv.WriteFiles(t, dir, map[string]string{"runc": strings.ReplaceAll(runcScript, "/etc/msb-tls", dir+"/tls"), "tls/bundle.crt": "the authority"})
	require.NoError(t, os.Chmod(dir+"/runc", 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	engines := map[string]func(*testing.T) testenv.Docker{"system": func(t *testing.T) testenv.Docker { return testenv.NewDocker(t) }}
	if testenv.Soak() {
		engines["trixie"] = func(t *testing.T) testenv.Docker { return testenv.NewCurrentDocker(t, "trixie", false) }
		engines["sid"] = func(t *testing.T) testenv.Docker { return testenv.NewCurrentDocker(t, "sid", true) }
	}
	for name, start := range engines {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command("sh", "-exc", `docker=$0 check='busybox grep -q "the authority" "$SSL_CERT_FILE"'
				mkdir bin && cp "$(command -v busybox)" bin && ln -s busybox bin/sh && tar -c bin | $docker import - small
				$docker run --rm --network none small sh -c "$check"
				$docker run -d --name idle --network none small busybox sleep 60
				$docker exec idle sh -c "$check"
				$docker rm -f idle
				for buildkit in 0 1; do
					printf 'FROM small
RUN %s && echo >/built
' "$check" | DOCKER_BUILDKIT=$buildkit $docker build --network none -t built -
					$docker inspect built >settings && $docker export "$($docker create built sh)" | tar -t >files
					grep -x built files
					if grep msb-tls settings files; then exit 1; fi
				done`, client)
			cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "DOCKER_HOST="+start(t).Host, "DOCKER_CONFIG="+t.TempDir())
			result := testenv.Run(t, cmd)
			require.Zero(t, result.Status, result.Text())
		})
	}
}

type process struct{ Args, Env []string }

// variable is the last value, as in runc.
func (p process) variable(name string) (value string) {
	for _, entry := range p.Env {
		if rest, is := strings.CutPrefix(entry, name+"="); is {
			value = rest
		}
	}
	return value
}

// throughRunc gives what runc finds in its file. FILE and DIR in args stand for where that is.
func throughRunc(t *testing.T, file, args string) []byte {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.json")
	for name, text := range map[string]string{
		"config.json": strings.ReplaceAll(file, "ROOT", dir), "ours/runc": runcScript, "real/runc": "#!/bin/sh\ncat " + path,
		"fedora/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	cmd := exec.Command("sh", append([]string{dir + "/ours/runc"}, strings.Fields(strings.NewReplacer("FILE", path, "DIR", dir).Replace(args))...)...)
	cmd.Env = []string{"PATH=" + dir + "/ours:" + dir + "/real:" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return out
}

func TestAContainerGetsTheAuthorityAndKeepsItsOwnSettings(t *testing.T) {
	const config = `{"process":{"args":["sh","-c","echo \"env\":[\"}],\"linux\":{ ,\"JAVA_TOOL_OPTIONS=x"],` +
		`"env":["PATH=/bin","CURL_CA_BUNDLE=/cacert.pem","SSL_CERT_FILE=/mine.pem","JAVA_TOOL_OPTIONS=-Xmx1g"],"rlimits":[{"type":"RLIMIT_NOFILE"}],"cwd":"/"},` +
		`"root":{"path":"ROOT/debian"},"mounts":[{"destination":"/dev"}],"hooks":{"prestart":[{"env":["A=b"]}]},"linux":{}}`
	type container struct {
		Process process
		Mounts  []struct{ Destination string }
	}
	var before, after container
	require.NoError(t, json.Unmarshal([]byte(config), &before))
	for _, args := range []string{"--root /run/x --log-format json create --bundle DIR --pid-file p id", "run --bundle DIR id"} {
		require.NoError(t, json.Unmarshal(throughRunc(t, config, args), &after))
		assert.Equal(t, before.Process.Args, after.Process.Args)
		for name, wanted := range map[string]string{
			"PATH": "/bin", "GIT_SSL_CAINFO": "/dev/msb-tls/bundle.crt", "CURL_CA_BUNDLE": "/dev/msb-tls/bundle.crt", "SSL_CERT_FILE": "/mine.pem",
			"JAVA_TOOL_OPTIONS": "-Djavax.net.ssl.trustStore=/dev/msb-tls/java.jks -Xmx1g",
		} {
			assert.Equal(t, wanted, after.Process.variable(name), name)
		}
		assert.Equal(t, []struct{ Destination string }{{"/dev"}, {"/dev/msb-tls"}}, after.Mounts)
	}
	require.NoError(t, json.Unmarshal(throughRunc(t, strings.Replace(config, "debian", "fedora", 1), "create --bundle DIR id"), &after))
	assert.Len(t, after.Mounts, 3)

	var executed process
	require.NoError(t, json.Unmarshal(throughRunc(t, `{"env":["PATH=/bin"]}`, "exec --process FILE --detach id"), &executed))
	assert.Equal(t, "/dev/msb-tls/bundle.crt", executed.variable("SSL_CERT_FILE"))
	assert.Equal(t, config, strings.Replace(string(throughRunc(t, strings.Replace(config, "ROOT", "/r", 1), "delete --force id")), "/r", "ROOT", 1))
}
