package egress

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const pemStart = "-----BEGIN"

// parseCertificates reads each block by itself, because pem.Decode skips one that it cannot read.
func parseCertificates(text string) ([]string, error) {
	text, err := lexical.DecodeValue([]byte(text))
	if err != nil {
		return nil, err
	}
	var certificates []string
	for i, part := range strings.Split(text, pemStart)[1:] {
		var unindented strings.Builder
		for line := range strings.Lines(pemStart + part) {
			unindented.WriteString(strings.Trim(line, " \t\n\ufeff\u00a0") + "\n")
		}
		block, _ := pem.Decode([]byte(unindented.String()))
		if block == nil {
			return nil, fmt.Errorf("its PEM block %d is cut short or damaged: export that certificate again", i+1)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("holds a %s block that is not a readable certificate: give certificates only", block.Type)
		}
		certificates = append(certificates, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes})))
	}
	if len(certificates) == 0 {
		return nil, errors.New(`holds no PEM certificate: give the text, not a path, as in file("ca.pem")`)
	}
	return certificates, nil
}
