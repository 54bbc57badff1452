package lock

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sum = "ab314134f43a0891a48f69a9bc33d825da748fa5e0ba2bebb7a5c491b026f1a0"

func sample() *File {
	return &File{Version: 1, Platforms: map[string]*Platform{"linux/amd64": {
		Base: Base{Name: "ubuntu:24.04", Digest: "sha256:" + sum},
		Apt:  map[string][]string{"jq": {"jq=1"}},
		Debs: map[string]Deb{"jq=1": {Archive: "ubuntu.sources noble", Path: "pool/jq_1.deb", SHA256: sum, Seen: "20260101T000000Z", Control: "Depends: a (<< 2)"}},
	}}}
}

func TestALockAsPeopleSaveIt(t *testing.T) {
	text := string(sample().Encode())
	assert.Contains(t, text, "(<< 2)")
	for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.TrimSpace(text), strings.ReplaceAll(text, "  ", "\t")} {
		file, err := Parse([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, sample(), file)
	}
	for damaged, wanted := range map[string]string{
		"":                 "is damaged",
		text[:len(text)/2]: "is damaged",
		text + text:        "is damaged",
		"{}":               "with a version",
		strings.Replace(text, `      "apt"`, "<<<<<<< HEAD\n=======\n>>>>>>> theirs\n\"apt\"", 1): "conflict markers",
		strings.Replace(text, `"version": 1`, `"version": 2, "more": 1`, 1):                       "upgrade the provider",
		strings.Replace(text, `"jq=1"`, `"jq=2"`, 1):                                              `the deb "jq=2" lacks`,
		strings.Replace(text, "pool/jq_1.deb", `pool/a\nb`, 1):                                    `the deb "jq=1" lacks`,
		strings.Replace(text, `"sha256": "a`, `"sha256": "../`, 1):                                `the deb "jq=1" lacks`,
		strings.Replace(text, `"seen"`, `"sen"`, 1):                                               `"sen"`,
	} {
		_, err := Parse([]byte(damaged))
		assert.ErrorContains(t, err, wanted)
	}
}

// Ubuntu's two archives have one URL behind a mirror, so the suite tells them apart.
func TestAptsAnswerLosesItsHostsAndLogins(t *testing.T) {
	const mirror = "https://me:hunter2@mirror.test/ubuntu"
	debs, err := ParseApt("Inst curl [1] (2 Ubuntu:24.04/noble-security [amd64])\nInst kept (1 local [all])\nConf curl (2 x)\n#section\n"+
		"/etc/apt/sources.list.d/ubuntu.sources:1 noble "+mirror+"/\n/etc/apt/sources.list.d/ubuntu.sources:2 noble-security "+mirror+"/\n\n#section\n"+
		"  curl | 2 | "+mirror+" noble-security/main amd64 Packages\n  curl | 1 | "+mirror+" noble/main amd64 Packages\n\n#section\n"+
		"Package: curl\nVersion: 2\nArchitecture: amd64\nDepends: libcurl (= 2)\nDescription: a client\n of many lines\nFilename: ./pool/curl_2.deb\nSHA256: "+sum+"\n\n",
		Pins{"kept=1": {Path: "old"}}, time.Unix(0, 0))
	require.NoError(t, err)
	assert.Equal(t, map[string]Deb{
		"curl=2": {"ubuntu.sources noble-security", "pool/curl_2.deb", sum, "19700101T000000Z", "Architecture: amd64; Depends: libcurl (= 2)"}, "kept=1": {Path: "old"},
	}, debs)
}

func TestATreeKeepsOnlyTheAddressesThatItsManifestsWrote(t *testing.T) {
	const own = "https://files.test/b.tgz"
	tree, err := ParseTree([]byte(`{"packages": {"": {"dependencies": {"@s/a": "1.0.0", "b": "`+own+`"}},
		"node_modules/@s/a": {"version": "1.0.0", "resolved": "https://me:hunter2@mirror.test/a.tgz", "integrity": "sha512-a"},
		"node_modules/b": {"version": "2.0.0", "resolved": "`+own+`", "integrity": "sha512-b"}}}`), "m")
	require.NoError(t, err)
	assert.NotContains(t, tree.Lockfile(), "mirror.test")
	assert.Equal(t, json.RawMessage(`"`+own+`"`), tree.Packages["node_modules/b"]["resolved"])
	assert.NotContains(t, tree.Lockfile("@s/a"), "sha512-a")
	assert.Equal(t, []string{"+ npm @s/a 1.0.0", "npm b 1.0.0 -> 2.0.0"}, (&Platform{Trees: map[string]Tree{"/a": tree}}).Versions().Changes(Versions{"npm b": {"1.0.0"}, "the base": {""}}))

	_, err = ParseTree([]byte(`{"packages": {"node_modules/a": {"resolved": "https://mirror.test/a.tgz"}}}`), "m")
	assert.ErrorContains(t, err, "no checksum for node_modules/a")
}
