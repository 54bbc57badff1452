package testenv

import (
	"strings"
	"testing"

	"golang.org/x/mod/semver"
)

// laterMsb is what each release after PinnedMsb changed in the commands that we run, by its
// changelog and its source, as shell that runs before the real program. It is kept apart from the
// product's own table, so that one can contradict the other.
var laterMsb = []struct{ version, fragment string }{
	// Strict is the default, and its flag takes a value.
	{"0.7.3", `if [ "$1" = create ]; then
  strict=--net-strict
  for word do
    shift
    case $word in
      --net-strict | --net-strict=true) ;;
      --net-strict=false) strict= ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  set -- "$@" $strict
fi`},
	// modify keeps a secret's substitution unless it is given one, and headers=* gives the default.
	{"0.7.9", `if [ "$1" = create ] || [ "$1" = modify ]; then
  verb=$1 sandbox=$2
  for word do
    shift
    case $verb$word, in
      *--secret=*':headers=*,'*) word=${word%%:*}:${word#*,} ;;
      *--secret=*':headers=*@'*) word=${word%%:*}@${word#*@} ;;
      *--secret=*[:,]no-headers[,@]* | *--secret=*[:,]query[,@]* | *--secret=*[:,]body[,@]*) ;;
      modify--secret=*)
        word=--secret=$("$real" inspect "$sandbox" --format json | jq -r --arg given "${word#*=}" '
          ($given | capture("^(?<name>[^:@]+):?(?<options>.*)@(?<hosts>.*)")) as $new
          | [(.config.network.secrets.secrets[]? | select(.env_var == $new.name).substitution
              | (select(.headers | not) | "no-headers"), (select(.query) | "query"), (select(.body) | "body")),
             ($new.options | select(. != ""))]
          | "\($new.name + ":" + join(",") | rtrimstr(":"))@\($new.hosts)"') ;;
    esac
    set -- "$@" "$word"
  done
fi`},
	// A create that was cut short stays on record, and only a removal clears it. The last fragment
	// takes the notes. A VM that has not booted has a guard in the place of its journal, which the
	// real program would refuse.
	{"0.7.12", `case $1 in
  start | modify | exec) [ ! -e "$notes/creating-$2" ] ||
    refuse "invalid config: sandbox \"$2\" has an incomplete creation or cleanup; remove or replace it before using it" ;;
  rm) rm -f "$notes/creating-$2" "$notes/protected-$2" ;;
  volume) case $2 in
      create) [ ! -e "$notes/creating-volume-$3" ] ||
        refuse 'invalid config: volume creation is incomplete; remove the volume and create it again before using it' ;;
      rm) rm -f "$notes/creating-volume-$3" ;;
    esac ;;
esac
if [ "$1" = start ] || [ "$1" = modify ]; then
  dir=$MSB_HOME/sandboxes/$2
  [ ! -e "$dir/state-layout.json" ] || rm "$dir/state-layout.json" "$dir/runtime/root-disk.json"
fi`},
	// On macOS, a sandbox from before 0.7.12 does not start until it is repaired. doctor tells.
	{"0.7.14", `case $1 in
  start) [ -z "$macos" ] || [ -e "$notes/protected-$2" ] || refuse 'runtime error: macOS legacy storage requires explicit maintenance recovery' ;;
  self) touch "$notes/protected-$4"; exit ;;
  doctor)
    if [ -e "$notes/creating-$3" ]; then status=recovery_required reason='"incomplete_creation"' code=2
    elif [ -e "$notes/protected-$3" ]; then status=ready reason=null code=0
    elif [ -n "$macos" ]; then status=maintenance_required reason=null code=2
    else status=eligible reason=null code=0; fi
    printf '{"home": "%s", "sandboxes": [{"name": "%s", "status": "%s", "running": false, "reason": %s}]}\n' "$MSB_HOME" "$3" $status "$reason"
    exit $code ;;
esac`},
	// A cached image boots unchecked only if this release has loaded it, or pulled it with no login.
	{"0.8.2", `note() { printf '%s/image-%s' "$notes" "$(printf %s "$1" | tr / _)"; }
for last do :; done
case $1 in
  load) touch "$(note "${last#--tag=}")" ;;
  pull) [ -e "$MSB_HOME/logged-in" ] || touch "$(note "$2")" ;;
  create) case " $* " in *' --pull=never '*) [ -e "$(note "$2")" ] || refuse "image error: image not cached: $2" ;; esac ;;
esac`},
}

// laterPrelude gives the fragments a place for what the later releases keep in their database.
const laterPrelude = `notes=$MSB_HOME/later
[ -d "$notes" ] || mkdir -p "$notes"
refuse() { echo "error: $1" >&2; exit 1; }`

// laterCreate is the rest of 0.7.12. It comes last, because it must outlive the real program.
const laterCreate = `made=
case "$1 $2" in
  "volume create") made=volume-$3 ;;
  create\ *) for word do case $word in --name=*) made=${word#*=} ;; esac; done ;;
esac
if [ -n "$made" ]; then
  "$real" "$@"
  status=$?
  if [ -e "$notes/cut-short" ]; then mv "$notes/cut-short" "$notes/creating-$made" && kill -KILL $$; fi
  dir=$MSB_HOME/sandboxes/$made
  if [ "$1" = create ]; then touch "$notes/protected-$made"; fi
  if [ "$1" = create ] && [ $status != 0 ] && [ -d "$dir/runtime" ]; then
    echo '{"schema":"microsandbox.protected-layout/1","phase":"ready","binding":null,"root":null}' >"$dir/state-layout.json"
    echo '{"schema":"microsandbox.upgrade-required/protected-state"}' >"$dir/runtime/root-disk.json"
  fi
  exit $status
fi`

// As is the same store behind a stand-in for a later release. m must be PinnedMsb, which still does
// all the work. The stand-in is one shell, so it is cheap enough for the emulated host.
func (m Msb) As(t testing.TB, version string) Msb {
	t.Helper()
	return m.as(t, version, "macos=")
}

// AsOnMacOS is As for what a release does only on macOS.
func (m Msb) AsOnMacOS(t testing.TB, version string) Msb {
	t.Helper()
	return m.as(t, version, "macos=yes")
}

func (m Msb) as(t testing.TB, version, system string) Msb {
	t.Helper()
	since := func(release string) bool { return semver.Compare("v"+version, "v"+release) >= 0 }
	script := []string{`if [ "$1" = --version ]; then echo 'msb ` + version + `'; exit; fi`, system, laterPrelude}
	for _, release := range laterMsb {
		if since(release.version) {
			script = append(script, release.fragment)
		}
	}
	if since("0.7.12") {
		script = append(script, laterCreate)
	}
	return m.Behind(t, strings.Join(script, "\n"))
}

// CutShortNextCreate kills a stand-in for 0.7.12 or later just before it would publish its next sandbox or volume.
func (m Msb) CutShortNextCreate(t testing.TB) {
	t.Helper()
	WriteFiles(t, m.Home, map[string]string{"later/cut-short": ""})
}

// LogIn has a stand-in for 0.8.2 or later take each pull for one with a login.
func (m Msb) LogIn(t testing.TB) {
	t.Helper()
	WriteFiles(t, m.Home, map[string]string{"logged-in": ""})
}
