package testenv

import (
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
}

// As is the same store behind a stand-in for a later release. m must be PinnedMsb, which still does
// all the work. The stand-in is one shell, so it is cheap enough for the emulated host.
func (m Msb) As(t testing.TB, version string) Msb {
	t.Helper()
	script := `if [ "$1" = --version ]; then echo 'msb ` + version + `'; exit; fi`
	for _, release := range laterMsb {
		if semver.Compare("v"+version, "v"+release.version) >= 0 {
			script += "\n" + release.fragment
		}
	}
	return m.Behind(t, script)
}
