package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// clientsImage has Debian's Docker, Chromium and Java, and the files of a container with curl.
// msb gives a handshake 10 seconds. So that an emulated client can keep to that, the system has
// few authorities, and Java tries again once its code is warm.
const clientsImage = `
  tools    = { docker = {} }
  packages = ["curl", "chromium", "chromium-headless-shell"]
  steps = [{
    user = "root"
    # Java's package needs that directory, which the stand-in base lacks.
    run = "mkdir -p /usr/share/man/man1 && apt-get update && apt-get install -y --no-install-recommends default-jdk-headless"
  }, {
    user = "root"
    run  = <<-END
      sed -i '/ISRG_Root_X1/!d' /etc/ca-certificates.conf && update-ca-certificates --fresh
      cd /opt
      echo 'class Get { public static void main(String[] a) throws Exception { for (int i = 0; ; i++) try {
        new java.net.URL(a[0]).openStream().read(); return; } catch (java.io.IOException e) { if (i == 5) throw e; } } }' >Get.java
      javac Get.java
      programs="/usr/bin/curl /bin/sh /usr/bin/sleep"
      tar -chf container.tar --hard-dereference $programs $(ldd $programs | grep -o '/[^ ]*\.so[^ ]*' | sort -u) /etc/ssl/certs/ca-certificates.crt
    END
  }]`

func TestVMClientsTrustTheInterception(t *testing.T) {
	testenv.OnlyInSoak(t, "Chromium, Java and Docker take minutes to start")
	t.Parallel()
	onVMHost(t, newest, clientsImage, func(m *vmModule) {
		t := m.t
		m.Env = append(m.Env, "SSL_CERT_FILE="+m.Path("ca.pem"))
		m.main(`
resource "msb_egress_policy" "dev" {
  internal_hosts = ["a.test"]
  dns_servers    = [%q]
}
resource "msb_sandbox" "dev" {
  name   = "dev"
  image  = %q
  memory = "2G"
  egress = msb_egress_policy.dev.policy
  docker = { disk_size = "1G" }
}`, internet.DNS, m.Image)
		// The guest has never seen the test's authority, so a request arrives only if its client trusts msb's.
		reaches := func(path, script string) {
			m.step(path)
			result := m.shell(m.dev().Shell, m.Dir, fmt.Sprintf("set -e; url=https://a.test/%s; %s", path, script))
			_, arrived := m.internet.Saw("/" + path)
			assert.True(t, arrived, "%s: %s", path, result.Text())
		}
		const (
			run      = `docker run --rm curl curl -sS $url`
			build    = `printf 'FROM curl\nRUN curl -sS -o /answer %s\n' $url | docker build -t built$DOCKER_BUILDKIT -`
			java     = `java -Xshare:auto -XX:TieredStopAtLevel=1 -cp /opt Get $url`
			chromium = `--no-sandbox --disable-gpu --dump-dom $url`
		)
		retried := func(command string) string {
			return "for try in 1 2 3; do timeout 400 " + command + " | grep answered && break; done"
		}

		assert.NotContains(t, m.Apply(), "certificate authorities")
		m.guest("docker import /opt/container.tar curl")
		reaches("run", run)
		assert.Equal(t, "60", m.guest(`docker run --rm curl curl -s --cacert /etc/ssl/certs/ca-certificates.crt https://a.test/; echo $?`), "the image's own authorities do not do")
		reaches("exec", `docker exec "$(docker run -d --rm curl sleep 300)" curl -sS $url`)
		reaches("build", "export DOCKER_BUILDKIT=0; "+build)
		reaches("buildkit", "export DOCKER_BUILDKIT=1; "+build)
		assert.Equal(t, "0", m.guest(`docker save built0 built1 >/tmp/built.tar && grep -aq answered /tmp/built.tar &&
			{ grep -acF -e "$(sed -n 4p /.msb/tls/ca.pem)" -e msb-tls /tmp/built.tar || true; }`), "no built image has the authority, or a word of it")
		reaches("java", java)
		reaches("headless-shell", retried("chromium-headless-shell "+chromium))

		m.step("a restart")
		m.edit(`memory = "2G"`, `memory = "2G"`+"\n"+`env = { EDITOR = "vi" }`)
		assertAll(t, m.Apply(), "will be restarted", "the environment differs in EDITOR")
		reaches("run-restarted", run)
		reaches("java-restarted", java)

		m.step("a new VM on the kept disk, whose user now sets Java's variable")
		m.edit(`EDITOR = "vi"`, `JAVA_TOOL_OPTIONS = "-Xmx256m"`)
		assert.Contains(t, m.Apply(), "restart, disk kept")
		m.RequireEmptyPlan()
		reaches("run-again", run)
		reaches("java-with-sudo", "sudo "+java)
		reaches("chromium", retried("chromium --headless "+chromium))
		m.destroy()
	})
}
