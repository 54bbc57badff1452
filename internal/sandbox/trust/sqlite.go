package trust

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file writes the least of https://www.sqlite.org/fileformat2.html: one table, on one page.

const (
	pageSize   = 8192
	headerSize = 100
)

// cell is a value with its serial type.
type cell struct {
	kind int
	data []byte
}

func integer(n byte) cell { return cell{1, []byte{n}} }

func text(s string) cell { return cell{13 + 2*len(s), []byte(s)} }

// blob is NULL for no data.
func blob(data []byte) cell {
	if len(data) == 0 {
		return cell{}
	}
	return cell{12 + 2*len(data), data}
}

// varint takes two bytes for any number, so that a record's header can count its own length.
func varint(n int) []byte { return []byte{0x80 | byte(n>>7), byte(n & 0x7f)} }

func record(cells []cell) []byte {
	header, body := varint(2+2*len(cells)), []byte{}
	for _, c := range cells {
		header, body = append(header, varint(c.kind)...), append(body, c.data...)
	}
	return append(header, body...)
}

// leafPage holds the rows of a table. Its own header begins at start.
func leafPage(start int, rows [][]cell) ([]byte, error) {
	const tableLeaf, pointers = 13, 8
	page, top := make([]byte, pageSize), pageSize
	for i, row := range rows {
		payload := record(row)
		entry := slices.Concat(varint(len(payload)), varint(i+1), payload)
		if top -= len(entry); top < headerSize+pointers+2*len(rows) {
			return nil, errors.New("msb's certificate is too large")
		}
		copy(page[top:], entry)
		binary.BigEndian.PutUint16(page[start+pointers+2*i:], uint16(top))
	}
	page[start] = tableLeaf
	binary.BigEndian.PutUint16(page[start+3:], uint16(len(rows)))
	binary.BigEndian.PutUint16(page[start+5:], uint16(top))
	return page, nil
}

func sqliteFile(table string, columns []string, rows [][]cell) ([]byte, error) {
	create := fmt.Sprintf("CREATE TABLE %s (%s)", table, strings.Join(columns, ","))
	schema, schemaErr := leafPage(headerSize, [][]cell{{text("table"), text(table), text(table), integer(2), text(create)}})
	data, dataErr := leafPage(0, rows)
	if err := errors.Join(schemaErr, dataErr); err != nil {
		return nil, err
	}
	copy(schema, "SQLite format 3\x00")
	binary.BigEndian.PutUint16(schema[16:], pageSize)
	copy(schema[18:], []byte{1, 1, 0, 64, 32, 32}) // no write-ahead log, and the fixed fractions of a payload
	schema[47], schema[59] = 4, 1                  // the schema's format, and UTF-8
	return append(schema, data...), nil
}
