package ovsdb

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// Tail visits the records between from and size without replaying them, and
// returns the offset at which the last whole one ends. Its cost does not depend
// on what precedes from, which must be the start of a record.
func Tail(r io.ReaderAt, from, size int64, visit func(Record)) (end int64, err error) {
	log, err := newRecordLog(r, from, size)
	if err != nil {
		return 0, err
	}
	for err == nil {
		record := Record{Offset: log.offset}
		err = log.next(func(body io.Reader, _, _ int64) error {
			if _, err := outline(body, &record); err != nil {
				return err
			}
			_, err := io.Copy(io.Discard, body)
			return err
		})
		if err == nil {
			visit(record)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errTorn) {
		err = nil
	}
	return log.offset, err
}

// outline reads a record's top-level members and passes over its rows.
func outline(body io.Reader, record *Record) (isDiff bool, err error) {
	dec := jsontext.NewDecoder(body, lenient)
	for err = expect(dec, '{'); err == nil && dec.PeekKind() != '}'; {
		var text []byte
		if text, err = readName(dec); err != nil {
			break
		}
		switch name, kind := string(text), dec.PeekKind(); {
		case name == "_comment" && kind == '"':
			text, err = readName(dec)
			record.Comment = string(text)
			continue
		case name == "_is_diff":
			isDiff = kind == 't'
		case kind == '{':
			record.Tables = append(record.Tables, name)
		}
		err = skipValue(dec)
	}
	return isDiff, err
}
