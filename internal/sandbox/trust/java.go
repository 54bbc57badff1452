package trust

import (
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"slices"
)

// javaKeyStore is a JKS file that trusts the certificates. Every Java reads that format, and needs no password for it.
func javaKeyStore(certificates [][]byte) []byte {
	const magic, version, trustedEntry = 0xfeedfeed, 2, 2
	// Java refuses the whole file for one certificate that it cannot read.
	certificates = slices.DeleteFunc(slices.Clone(certificates), func(der []byte) bool {
		_, err := x509.ParseCertificate(der)
		return err != nil
	})
	var file []byte
	number := func(n int) { file = binary.BigEndian.AppendUint32(file, uint32(n)) }
	text := func(s string) { file = append(binary.BigEndian.AppendUint16(file, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(len(certificates))
	for i, der := range certificates {
		number(trustedEntry)
		text(fmt.Sprint("authority-", i))
		file = binary.BigEndian.AppendUint64(file, 0) // its date
		text("X.509")
		number(len(der))
		file = append(file, der...)
	}
	// The checksum covers Java's usual password, in UTF-16, and a phrase that the format fixes.
	sum := sha1.Sum(slices.Concat([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t"), []byte("Mighty Aphrodite"), file))
	return append(file, sum[:]...)
}
