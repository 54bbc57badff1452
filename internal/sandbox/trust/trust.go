// Package trust makes the programs in a guest accept the authority with which msb intercepts TLS.
// msb itself reaches only the system's bundle and four variables. Java, Chromium and containers read neither.
package trust

import (
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"slices"
)

var (
	//go:embed refresh.sh
	refreshScript string
	//go:embed install.sh
	installScript string
	//go:embed runc.sh
	runcScript string
	//go:embed chromium.sh
	chromiumScript string
)

// Script is a shell script for the guest.
type Script struct {
	Name, Text, Input string
	Args              []string
	// User is empty for the image's.
	User string
}

// SetUp follows each boot. It also takes away the authorities that only an earlier boot was given.
// run gives a script's standard output.
func SetUp(run func(Script) (string, error)) error {
	if err := setUpSystem(run); err != nil {
		return err
	}
	_, err := run(Script{Name: "trust-chromium", Text: chromiumScript})
	return err
}

func setUpSystem(run func(Script) (string, error)) error {
	printed, err := run(Script{Name: "trust", User: "root", Text: refreshScript, Args: []string{runcScript, chromiumScript}})
	if err != nil || printed == "" {
		return err
	}
	certificates := decodePEM(printed)
	if len(certificates) == 0 {
		return errors.New("the guest has no certificate of msb's")
	}
	authority, err := x509.ParseCertificate(certificates[0])
	if err != nil {
		return err
	}
	database, err := nssDatabase(authority)
	if err != nil {
		return err
	}
	encode := base64.StdEncoding.EncodeToString
	_, err = run(Script{Name: "trust-stores", User: "root", Text: installScript, Input: encode(javaKeyStore(certificates[1:])), Args: []string{encode(database)}})
	return err
}

func decodePEM(text string) (certificates [][]byte) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// JavaVariable is the one that every Java reads, whoever installed it.
const JavaVariable = "JAVA_TOOL_OPTIONS"

// variables gives each value the names that can carry it, the best first.
var variables = map[string][]string{
	"-Djavax.net.ssl.trustStore=/etc/msb-tls/java.jks": {JavaVariable, "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"},
	"/.msb/tls/ca.pem": {"DENO_CERT"},
}

// Environment is what a VM that intercepts TLS needs beside the variables that are taken.
func Environment(taken func(name string) bool) map[string]string {
	env := map[string]string{}
	for value, names := range variables {
		for _, name := range names {
			if !taken(name) {
				env[name] = value
				break
			}
		}
	}
	return env
}

// IsOurs reports whether Environment can give a variable.
func IsOurs(name, value string) bool {
	return slices.Contains(variables[value], name)
}
