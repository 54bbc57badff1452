package lock

import (
	"bufio"
	"fmt"
	"iter"
	"maps"
	"net/textproto"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// controlFields are the fields by which apt chooses.
var controlFields = []string{"Architecture", "Multi-Arch", "Essential", "Pre-Depends", "Depends", "Provides", "Conflicts", "Breaks", "Replaces"}

const controlSeparator = "; "

// DebName is the package of NAME=VERSION.
func DebName(id string) string {
	name, _, _ := strings.Cut(id, "=")
	return name
}

// Providers names the locked debs that stand in for name, as zlib1g-dev does for libz-dev. p may be nil.
func (p *Platform) Providers(name string) (providers []string) {
	if p == nil {
		return nil
	}
	for id, deb := range p.Debs {
		_, provided, _ := strings.Cut(deb.Control, "Provides: ")
		provided, _, _ = strings.Cut(provided, controlSeparator)
		for entry := range strings.SplitSeq(provided, ", ") {
			if bare, _, _ := strings.Cut(entry, " "); bare == name && name != "" {
				providers = append(providers, DebName(id))
			}
		}
	}
	return providers
}

// Pins are the versions for apt to keep if it can, by NAME=VERSION.
type Pins map[string]Deb

// Set replaces any other version of the same package.
func (p Pins) Set(id string, deb Deb) {
	p.Drop(DebName(id))
	p[id] = deb
}

// Drop reports whether any of the packages was pinned.
func (p Pins) Drop(names ...string) bool {
	before := len(p)
	maps.DeleteFunc(p, func(id string, _ Deb) bool { return slices.Contains(names, DebName(id)) })
	return len(p) < before
}

// Files are an index that has each pinned version, and the preferences that choose them. Their
// priority is below that at which apt would downgrade a package of the base.
func (p Pins) Files() (index, preferences string) {
	var stanzas, priorities strings.Builder
	for _, id := range slices.Sorted(maps.Keys(p)) {
		name, version, _ := strings.Cut(id, "=")
		bare, _, _ := strings.Cut(name, ":")
		fmt.Fprintf(&stanzas, "Package: %s\nVersion: %s\nFilename: %s\nSize: 1\nSHA256: %s\n%s\n\n",
			bare, version, p[id].Path, p[id].SHA256, strings.ReplaceAll(p[id].Control, controlSeparator, "\n"))
		fmt.Fprintf(&priorities, "Package: %s\nPin: version %s\nPin-Priority: 990\n\n", name, version)
	}
	return stanzas.String(), priorities.String()
}

// Unmet is apt's own account of why it cannot install something.
type Unmet string

func (u Unmet) Error() string { return string(u) }

var packageWord = lexical.Pattern(`[a-z0-9][a-z0-9+.-]*[a-z0-9+]`)

// Names lists each word of the message that could be a package's name.
func (u Unmet) Names() []string { return packageWord().FindAllString(string(u), -1) }

var (
	installLine = lexical.Pattern(`(?m)^Inst (\S+) (?:\[\S+\] )?\((\S+)`)
	urlLogin    = lexical.Pattern(`//[^/ ]*@`)
)

// ParseApt reads the answer of apt-resolve.sh: the debs to install, by NAME=VERSION. The error may be Unmet.
func ParseApt(answer string, pins Pins, now time.Time) (map[string]Deb, error) {
	sections := strings.Split(urlLogin().ReplaceAllString(answer, "//"), "\n#section\n")
	if len(sections) != 4 {
		return nil, Unmet(strings.TrimSpace(sections[0]))
	}
	plan, archives, stanzas := sections[0], archivesOf(sections[1], sections[2]), stanzasOf(sections[3])
	debs := map[string]Deb{}
	for _, match := range installLine().FindAllStringSubmatch(plan, -1) {
		id := match[1] + "=" + match[2]
		if pinned, kept := pins[id]; kept {
			debs[id] = pinned
			continue
		}
		bare, architecture, _ := strings.Cut(match[1], ":")
		i := slices.IndexFunc(stanzas[bare+"="+match[2]], func(s textproto.MIMEHeader) bool { return architecture == "" || s.Get("Architecture") == architecture })
		if i < 0 || archives[id] == "" || stanzas[bare+"="+match[2]][i].Get("SHA256") == "" {
			return nil, fmt.Errorf("apt gives no archive or no SHA-256 for %s, so it cannot be locked: take it from another source", id)
		}
		stanza := stanzas[bare+"="+match[2]][i]
		var control []string
		for _, field := range controlFields {
			if value := stanza.Get(field); value != "" {
				control = append(control, field+": "+value)
			}
		}
		debs[id] = Deb{
			Archive: archives[id], Path: path.Clean(stanza.Get("Filename")), SHA256: stanza.Get("SHA256"),
			Seen: now.UTC().Format("20060102T150405Z"), Control: strings.Join(control, controlSeparator),
		}
	}
	return debs, nil
}

// archivesOf gives Deb.Archive by NAME=VERSION, from lines of SOURCE:LINE SUITE URL and the lines of `apt-cache madison`.
func archivesOf(targets, madison string) map[string]string {
	archives := map[string]string{}
	for line := range strings.Lines(madison) {
		offer := strings.Fields(strings.ReplaceAll(line, "|", " "))
		for target := range strings.Lines(targets) {
			source := strings.Fields(target)
			if len(offer) < 4 || len(source) != 3 || archives[offer[0]+"="+offer[1]] != "" {
				continue
			}
			file, _, _ := strings.Cut(path.Base(source[0]), ":")
			if strings.TrimSuffix(source[2], "/") == strings.TrimSuffix(offer[2], "/") && (offer[3] == source[1] || strings.HasPrefix(offer[3], source[1]+"/")) {
				archives[offer[0]+"="+offer[1]] = file + " " + source[1]
			}
		}
	}
	return archives
}

func stanzasOf(text string) map[string][]textproto.MIMEHeader {
	stanzas := map[string][]textproto.MIMEHeader{}
	for stanza := range Stanzas(text) {
		id := stanza.Get("Package") + "=" + stanza.Get("Version")
		stanzas[id] = append(stanzas[id], stanza)
	}
	return stanzas
}

// Stanzas yields the paragraphs of a file of apt's or dpkg's, which have the form of mail headers.
func Stanzas(text string) iter.Seq[textproto.MIMEHeader] {
	return func(yield func(textproto.MIMEHeader) bool) {
		for paragraph := range strings.SplitSeq(text, "\n\n") {
			// The reader stops at a bad line and keeps the earlier fields. The description, which is free text, comes late.
			stanza, _ := textproto.NewReader(bufio.NewReader(strings.NewReader(strings.TrimLeft(paragraph, "\n") + "\n\n"))).ReadMIMEHeader()
			if len(stanza) > 0 && !yield(stanza) {
				return
			}
		}
	}
}

// DebList is what apt-fetch.sh reads. Of two versions of a package it has the later key's.
func (p *Platform) DebList(keys ...string) string {
	byName := map[string]string{}
	for _, key := range keys {
		for _, id := range p.Apt[key] {
			byName[DebName(id)] = id
		}
	}
	var list strings.Builder
	for _, id := range slices.Sorted(maps.Values(byName)) {
		deb := p.Debs[id]
		fmt.Fprintln(&list, deb.Archive, deb.Path, deb.SHA256, deb.Seen)
	}
	return list.String()
}
