package trust

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"slices"
)

// The attributes of PKCS #11 and of NSS that a certificate and its trust have.
const (
	attrClass           = 0x0
	attrToken           = 0x1
	attrPrivate         = 0x2
	attrLabel           = 0x3
	attrValue           = 0x11
	attrCertificateType = 0x80
	attrIssuer          = 0x81
	attrSerialNumber    = 0x82
	attrSubject         = 0x101
	attrID              = 0x102
	attrModifiable      = 0x170
	attrServerAuth      = 0xce536358
	attrClientAuth      = 0xce536359
	attrCodeSigning     = 0xce53635a
	attrEmailProtection = 0xce53635b
	attrStepUpApproved  = 0xce536360
	attrSHA1            = 0xce5363b4
	attrMD5             = 0xce5363b5
)

// Their values.
const (
	classCertificate = 1
	classTrust       = 0xce534353
	typeX509         = 0
	trustedAuthority = 0xce534352
	mustVerify       = 0xce534353
)

// columnRanges hold every attribute that NSS may ask of the two classes. A query fails for a column that is missing.
var columnRanges = [][2]uint32{
	{0x0, 0x12}, {0x80, 0x90}, {0x100, 0x111}, {0x160, 0x172}, {0x620, 0x640},
	{0xce534351, 0xce534380}, {0xce536351, 0xce536360}, {attrSHA1, attrMD5},
}

// nssDatabase is a cert9.db that trusts authority for servers. Chromium reads no other store, and
// the program that makes one, certutil, is in few guests.
func nssDatabase(authority *x509.Certificate) ([]byte, error) {
	serial, err := asn1.Marshal(authority.SerialNumber)
	if err != nil {
		return nil, err
	}
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	sum1, sum5 := sha1.Sum(authority.Raw), md5.Sum(authority.Raw)
	objects := []map[uint32][]byte{{
		attrClass: number(classCertificate), attrCertificateType: number(typeX509), attrValue: authority.Raw, attrSubject: authority.RawSubject, attrID: sum1[:],
	}, {
		attrClass: number(classTrust), attrSHA1: sum1[:], attrMD5: sum5[:], attrStepUpApproved: {0},
		attrServerAuth: number(trustedAuthority), attrClientAuth: number(mustVerify), attrCodeSigning: number(mustVerify), attrEmailProtection: number(mustVerify),
	}}
	shared := map[uint32][]byte{
		attrToken: {1}, attrPrivate: {0}, attrModifiable: {0}, attrLabel: []byte("microsandbox"), attrIssuer: authority.RawIssuer, attrSerialNumber: serial,
	}
	columns, rows := []string{"id"}, [][]cell{{integer(1)}, {integer(2)}}
	for _, span := range columnRanges {
		for attribute := span[0]; attribute <= span[1]; attribute++ {
			columns = append(columns, fmt.Sprintf("a%x", attribute))
			for i, object := range objects {
				rows[i] = append(rows[i], blob(slices.Concat(object[attribute], shared[attribute])))
			}
		}
	}
	return sqliteFile("nssPublic", columns, rows)
}
