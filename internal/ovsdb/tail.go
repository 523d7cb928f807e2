package ovsdb

import (
	"context"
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
	return record.outline(s), s.err
}

func (r *Record) outline(s *scanner) (isDiff bool) {
	for s.expect('{'); s.more('}'); {
		switch name, first := string(s.key()), s.peek(); {
		case name == "_comment" && first == '"':
			r.Comment = string(s.word())
		case name == "_is_diff":
			isDiff = s.literal()[0] == 't'
		case name == "data" && first == '[':
			// A Raft entry is [schema, rows], and either may be null.
			s.expect('[')
			s.skip(2)
			if s.expect(','); !s.null() {
				r.outline(s)
			}
			s.expect(']')
		case first == '{' && name != "servers":
			r.Tables, r.Deleted = append(r.Tables, name), append(r.Deleted, countNulls(s))
		default:
			s.skip(1)
		}
	}
	return isDiff
}

// countNulls passes over a table's rows, and counts those that are deleted.
func countNulls(s *scanner) (nulls int) {
	for s.expect('{'); s.more('}'); {
		if s.key(); s.null() {
			nulls++
		} else {
			s.skip(2)
		}
	}
	return nulls
}

// CheckSums returns the first record whose header or checksum is wrong, or nil. It parses
// no JSON, so it costs little more than reading the file. A torn last record is no damage.
func CheckSums(ctx context.Context, r io.ReaderAt, size int64) (*Damage, error) {
	log, err := newRecordLog(cancellable{ctx, r}, 0, size)
	for err == nil {
		err = log.next(nil)
	}
	switch {
	case errors.As(err, new(ioError)):
		return nil, err
	case log.offset > 0 && (errors.Is(err, io.EOF) || errors.Is(err, errTorn)):
		return nil, nil
	case errors.Is(err, io.EOF):
		err = errors.New("the file is empty")
	}
	return &Damage{Offset: log.offset, Cause: err}, nil
}
