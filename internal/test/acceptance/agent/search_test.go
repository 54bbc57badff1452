package agent_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// plant leaves one mark in a file, one in a process's environment, and one in its heap alone.
// Each is lower case in the arguments, so that a copy of those does not count as a find.
const plant = `
echo "${1^^}" >/usr/local/planted
mkfifo /tmp/planted
MARK=${2^^} setsid perl -e '$mark = uc shift; open READY, ">/tmp/planted"; close READY; sleep' "$3" </dev/null >/dev/null 2>&1 &
cat /tmp/planted`

// dump prints each file that has changed since the time $1, and the writable memory of each
// process, which holds its arguments and its environment.
const dump = `
find / \( -path /proc -o -path /sys \) -prune -o -type f -newerct "@$1" -exec cat {} +
cat /proc/cmdline
perl -e 'for $process (glob "/proc/[0-9]*") {
  open(MAPS, "$process/maps") && open(MEMORY, "$process/mem") or next;
  while (<MAPS>) {
    ($from, $to) = /^(\w+)-(\w+) rw/ or next;
    sysseek MEMORY, hex $from, 0;
    sysread MEMORY, $bytes, hex($to) - hex($from) or next;
    $bytes =~ tr/\0//s;
    print $bytes;
  }
}'`

// assertNotInGuest searches as root for values that were made after since. The guest's data come
// out to be searched, because a search in the guest would bring the values in.
func assertNotInGuest(t *testing.T, store testenv.Msb, sandbox string, since time.Time, values ...string) {
	asRoot := func(script string, args ...string) string {
		return store.Run(t, append([]string{"exec", "--quiet", "--user=root", sandbox, "--", "bash", "-c", script, "bash"}, args...)...)
	}
	marks := []string{rand.Text(), rand.Text(), rand.Text()}
	asRoot(plant, strings.ToLower(marks[0]), strings.ToLower(marks[1]), strings.ToLower(marks[2]))
	guest := asRoot(dump, fmt.Sprint(since.Unix()-1))
	t.Logf("searched %d bytes", len(guest))
	for i, place := range []string{"a file", "an environment", "a heap"} {
		assert.True(t, strings.Contains(guest, marks[i]), "the search misses what is in %s", place)
	}
	for i, value := range values {
		assert.False(t, strings.Contains(guest, value), "value %d is in the guest", i)
	}
}
