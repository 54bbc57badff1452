package lock

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ParseDownload reads an answer that is one checksum.
func ParseDownload(address string, answer []byte) ([]Download, error) {
	checksum := strings.TrimSpace(string(answer))
	if !areWords(checksum) {
		return nil, fmt.Errorf("%s is published with no checksum, so it cannot be locked", address)
	}
	return []Download{{address, checksum}}, nil
}

// ParseConda reads micromamba's plan. The files keep the plan's order, which is the order of the install.
func ParseConda(answer []byte) (downloads []Download, err error) {
	var plan struct {
		Actions struct {
			Link []struct{ URL, SHA256 string }
		}
	}
	if err := json.Unmarshal(answer, &plan); err != nil || len(plan.Actions.Link) == 0 {
		return nil, errors.New("micromamba named no package to install")
	}
	for _, file := range plan.Actions.Link {
		parts := strings.Split(file.URL, "/")
		address := strings.Join(parts[max(len(parts)-2, 0):], "/")
		if !areWords(address, file.SHA256) {
			return nil, fmt.Errorf("the channel gives no SHA-256 for %s, so it cannot be locked", address)
		}
		downloads = append(downloads, Download{address, file.SHA256})
	}
	return downloads, nil
}

// DownloadList has a line of ADDRESS CHECKSUM for each file of a tool.
func (p *Platform) DownloadList(key string) string {
	var list strings.Builder
	for _, download := range p.Tools[key] {
		fmt.Fprintln(&list, download.Address, download.Checksum)
	}
	return list.String()
}
