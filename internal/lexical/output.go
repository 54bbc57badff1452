package lexical

import (
	"strings"
)

var terminalCodes = Pattern(`\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]`)

// PlainText is a program's output as text that Terraform can carry and a terminal will not act on.
// Tabs and both kinds of line end stay.
func PlainText(output string) string {
	return terminalCodes().ReplaceAllString(strings.ToValidUTF8(output, "?"), "")
}

// Head keeps the start of a stream, and drops the rest.
type Head []byte

func (h *Head) Write(data []byte) (int, error) {
	const most = 8 << 10
	*h = append(*h, data[:min(len(data), most-len(*h))]...)
	return len(data), nil
}
