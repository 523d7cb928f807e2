package ovsdb

import (
	"errors"
	"io"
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
	s := newScanner(body)
	for s.expect('{'); s.more('}'); {
		switch name, first := string(s.key()), s.peek(); {
		case name == "_comment" && first == '"':
			record.Comment = string(s.word())
			continue
		case name == "_is_diff":
			isDiff = first == 't'
		case first == '{':
			record.Tables = append(record.Tables, name)
		}
		s.skip(1)
	}
	return isDiff, s.err
}
