package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp"
	"github.com/opencontainers/go-digest"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const licenseRef = "LicenseRef-"

var notInLicenseRef = lexical.Pattern(`[^A-Za-z0-9.]+`)

// otherNames are usual in Python's and Debian's metadata, and each can mean only one licence.
var otherNames = map[string]string{
	"MIT License": "MIT", "Expat": "MIT", "ISC License (ISCL)": "ISC", "Mozilla Public License 2.0 (MPL 2.0)": "MPL-2.0",
	"Apache 2.0": "Apache-2.0", "Apache License 2.0": "Apache-2.0", "Apache License, Version 2.0": "Apache-2.0",
	"GPL-2": "GPL-2.0-only", "GPL-2+": "GPL-2.0-or-later", "GPL-3": "GPL-3.0-only", "GPL-3+": "GPL-3.0-or-later",
	"LGPL-2": "LGPL-2.0-only", "LGPL-2+": "LGPL-2.0-or-later", "LGPL-3": "LGPL-3.0-only", "LGPL-3+": "LGPL-3.0-or-later",
}

// licenses has the SPDX expression for each text that a package has stated. A text that is none gets a name of
// its own, because a guess at what it means would be our statement and not the package's.
type licenses map[string]string

func (l licenses) expression(stated []string) string {
	var parts []string
	for _, text := range stated {
		if l[text] == "" {
			l[text] = expressionOf(cmp.Or(otherNames[text], text))
		}
		if len(stated) > 1 && strings.Contains(l[text], " ") {
			parts = append(parts, "("+l[text]+")")
		} else {
			parts = append(parts, l[text])
		}
	}
	return cmp.Or(strings.Join(slices.Compact(slices.Sorted(slices.Values(parts))), " AND "), noAssertion)
}

func expressionOf(text string) string {
	// A name of the package's own would need a definition, which we lack.
	const longest = 500
	if len(text) <= longest && !strings.Contains(text, "Ref-") {
		if valid, _ := spdxexp.ValidateAndNormalizeLicensesWithOptions([]string{text}, spdxexp.ValidateLicensesOptions{}); len(valid) == 1 {
			return valid[0]
		}
	}
	words := strings.Trim(notInLicenseRef().ReplaceAllString(text, "-"), "-")
	return licenseRef + words[:min(len(words), 60)] + "-" + digest.FromString(text).Encoded()[:8]
}

// unlisted defines those names.
func (l licenses) unlisted() (defined []*spdx.OtherLicense) {
	for _, text := range slices.Sorted(maps.Keys(l)) {
		if strings.HasPrefix(l[text], licenseRef) {
			defined = append(defined, &spdx.OtherLicense{LicenseIdentifier: l[text], LicenseName: text, ExtractedText: text})
		}
	}
	return defined
}
