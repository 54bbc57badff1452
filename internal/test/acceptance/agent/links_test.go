package agent_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var (
	fencedBlock  = regexp.MustCompile("(?s)```.*?```")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)|<a id="([^"]+)"`)
	notInAnchor  = regexp.MustCompile(`[^\w -]`)
)

func TestEachLinkLeadsSomewhere(t *testing.T) {
	prose := func(page string) string { return fencedBlock.ReplaceAllString(testenv.ReadFile(t, page), "") }
	pages := strings.Fields(testenv.Run(t, exec.Command("git", "-C", testenv.Root(), "ls-files", "*.md", ":!*/testdata/*")).Stdout)
	require.NotEmpty(t, pages)
	for _, name := range pages {
		page := filepath.Join(testenv.Root(), name)
		for _, link := range relativeLink.FindAllStringSubmatch(prose(page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if found, _ := filepath.Glob(target); !assert.NotEmpty(t, found, "%s in %s", link[0], name) || link[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(prose(target), -1) {
				anchors = append(anchors, title[2]+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, link[2], "%s in %s", link[0], name)
		}
	}
}
