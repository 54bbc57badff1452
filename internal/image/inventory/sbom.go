package inventory

import (
	"bytes"
	"fmt"
	"time"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"
)

const noAssertion = "NOASSERTION"

// SBOM is SPDX JSON. It has the image's own time, so one image always gives the same text.
func (in *Inventory) SBOM() ([]byte, error) {
	var created time.Time
	if in.Config.Created != nil {
		created = *in.Config.Created
	}
	const image = "Image"
	document := &spdx.Document{
		SPDXVersion: spdx.Version, DataLicense: spdx.DataLicense, SPDXIdentifier: "DOCUMENT", DocumentName: in.Digest.String(),
		DocumentNamespace: "https://github.com/msb-terraform/terraform-provider-msb/sbom/" + in.Digest.Encoded(),
		CreationInfo: &spdx.CreationInfo{
			Creators: []common.Creator{{CreatorType: "Tool", Creator: "terraform-provider-msb"}}, Created: created.UTC().Format(time.RFC3339),
		},
		Packages: []*spdx.Package{{
			PackageSPDXIdentifier: image, PackageName: "image", PackageVersion: in.Digest.String(), PackageDownloadLocation: noAssertion, PrimaryPackagePurpose: "CONTAINER",
		}},
	}
	relate := func(from common.ElementID, how string, to common.ElementID) {
		document.Relationships = append(document.Relationships, &spdx.Relationship{RefA: common.DocElementID{ElementRefID: from}, RefB: common.DocElementID{ElementRefID: to}, Relationship: how})
	}
	relate(document.SPDXIdentifier, common.TypeRelationshipDescribe, image)
	licenses := licenses{}
	for n, p := range in.Packages {
		id := common.ElementID(fmt.Sprintf("Package-%s-%d", p.Kind, n))
		document.Packages = append(document.Packages, &spdx.Package{
			PackageSPDXIdentifier: id, PackageName: p.Name, PackageVersion: p.Version, PackageDownloadLocation: noAssertion, PackageSourceInfo: "found in " + p.Place,
			PackageLicenseDeclared:    licenses.expression(p.Licenses),
			PackageExternalReferences: []*spdx.PackageExternalReference{{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: p.URL}},
		})
		relate(image, common.TypeRelationshipContains, id)
	}
	document.OtherLicenses = licenses.unlisted()
	var text bytes.Buffer
	err := spdxjson.Write(document, &text, spdxjson.Indent("  "), spdxjson.EscapeHTML(false))
	return text.Bytes(), err
}
