package host

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var killSetting = lexical.Pattern(`(?m)^\s*(KillUserProcesses|KillExcludeUsers)\s*=[ \t]*(.*?)\s*$`)

// checkLogout finds a systemd that would end the VMs with the connection that started them.
func checkLogout(root string) Finding {
	kills, spared := false, []string{"root"}
	dropIns, _ := filepath.Glob(filepath.Join(root, "etc/systemd/logind.conf.d/*.conf"))
	for _, file := range append([]string{filepath.Join(root, "etc/systemd/logind.conf")}, dropIns...) {
		text, _ := os.ReadFile(file) // A file that is missing sets nothing.
		for _, setting := range killSetting().FindAllStringSubmatch(string(text), -1) {
			if setting[1] == "KillExcludeUsers" {
				spared = strings.Fields(setting[2])
			} else {
				kills = slices.Contains([]string{"yes", "true", "on", "1"}, setting[2])
			}
		}
	}
	if user := cmp.Or(os.Getenv("USER"), "USER"); kills && !slices.Contains(spared, user) {
		return Finding{"logout", Warned, "systemd may end this user's VMs when the connection closes. Add " + user + " to KillExcludeUsers in /etc/systemd/logind.conf"}
	}
	return Finding{"logout", Passed, "logind.conf does not end this user's processes at logout"}
}
