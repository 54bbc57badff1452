package egress_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestCertificatesAsPeopleSaveThem(t *testing.T) {
	one, two := read(t, "testdata/ca.pem"), read(t, "testdata/other-ca.pem")
	clean := policy(t, egress.Config{UpstreamCAs: []string{one, two}})
	require.Len(t, clean.UpstreamCAs, 2)
	for how, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(one+two, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(one+two, "\n", "\r"),
		"byte-order marks":     "\ufeff" + one + "\ufeff" + two,
		"indented":             one + "  " + strings.ReplaceAll(two, "\n", " \n\t "),
		"joined with no break": strings.TrimSpace(one) + strings.TrimSpace(two),
		"with comments":        "# Autorité\n" + one + "\nsubject=CN = Other\n" + two,
	} {
		assert.Equal(t, clean, policy(t, egress.Config{UpstreamCAs: []string{text}}), how)
	}
	for text, cause := range map[string]string{
		one[:200] + "\n" + two:                           "block 1 is cut short",
		one + strings.ReplaceAll(two, "\n", " "):         "block 2 is cut short",
		strings.Join(strings.Split(one, ""), "\x00"):     "UTF-16",
		"-----BEGIN KEY-----\nAAAA\n-----END KEY-----\n": "give certificates only",
		"my folder/ca.pem":                               "not a path",
	} {
		_, problems := egress.Config{UpstreamCAs: []string{text}}.Policy()
		assert.ErrorContains(t, problems.Err(), "upstream_ca_certs[0]: ")
		assert.ErrorContains(t, problems.Err(), cause)
	}
}

func numbered(count int, format string) (texts []string) {
	for i := range count {
		texts = append(texts, fmt.Sprintf(format, i))
	}
	return texts
}

func TestLimits(t *testing.T) {
	most := policy(t, egress.Config{Allow: numbered(egress.MaxRules, "a%d.test")})
	_, err := egress.Decode(most.Encode())
	require.NoError(t, err)
	for wanted, config := range map[string]egress.Config{
		"deny: the policy has 5001 rules, and the limit is 5000": {Allow: []string{"a.test"}, Deny: numbered(egress.MaxRules, "a%d.test")},
		"allow: the policy has 5001 rules":                       {Allow: []string{"a.test"}, Include: []string{most.Encode()}},
		"include: the policy has 101 included policies":          {Include: make([]string, 101)},
		"upstream_ca_certs: the policy has 501 certificates":     {UpstreamCAs: make([]string, 501)},
		"dns_servers: the policy has 17 DNS servers":             {DNSServers: numbered(17, "192.0.2.%d")},
		"include[0]: is longer than a policy can be":             {Include: []string{strings.Repeat(" ", 5<<20)}},
	} {
		_, problems := config.Policy()
		require.Len(t, problems, 1, wanted)
		assert.ErrorContains(t, problems, wanted)
	}
}
