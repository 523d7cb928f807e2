package ovsdb

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"
)

// Tail visits the records between from and size without replaying them, and
// returns the offset at which the last whole one ends. Its cost does not depend
// on what precedes from, which must be the start of a record.
func Tail(r io.ReaderAt, from, size int64, visit func(Record)) (end int64, err error) {
	log, err := newRecordLog(r, from, size)
	if err != nil {
		return 0, err
	}
	for s := new(scanner); err == nil; {
		record := Record{Offset: log.offset}
		err = log.next(func(body io.Reader, _, _ int64) error {
			if _, err := s.skim(body, &record); err != nil {
				return err
			}
			_, err := io.Copy(io.Discard, body)
			return err
		})
		if err == nil {
			visit(record)
		}
	}
	if isEnd(err) {
		err = nil
	}
	return log.offset, err
}

// skim reads a record's top-level members and passes over its rows.
func (s *scanner) skim(body io.Reader, record *Record) (isDiff bool, err error) {
	s.reset(body)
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
			s.expect(',')
			if !s.null() {
				r.outline(s)
			}
			s.expect(']')
		case first == '{' && name != "servers":
			r.Tables = append(r.Tables, name)
			s.skip(1)
		default:
			s.skip(1)
		}
	}
	return isDiff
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
	case log.offset > 0 && isEnd(err):
		return nil, nil
	case errors.Is(err, io.EOF):
		err = errors.New("the file is empty")
	}
	return &Damage{Offset: log.offset, Cause: err}, nil
}

// SoundUpTo returns where the records from an offset on stop being whole and passing their checksums.
// It stops early at the first end of a record that is enough bytes on.
func SoundUpTo(r io.ReaderAt, from, size, enough int64) (end int64, err error) {
	log, err := newRecordLog(r, from, size)
	if err != nil {
		return from, err
	}
	for err == nil && log.offset-from < enough {
		err = log.next(nil)
	}
	if isEnd(err) {
		err = nil
	}
	return log.offset, err
}

// Fingerprint returns the checksum of the record that a compaction writes, which appending does not change.
// It is "" until the file has begun that record.
func Fingerprint(r io.ReaderAt, size int64) string {
	log, err := newBufferedLog(r, 0, size, pageSize)
	if err != nil || !log.isClustered() && log.next(nil) != nil {
		return ""
	}
	_, _, sum, _ := log.header() // without a header there is no sum
	return hex.EncodeToString(sum)
}

// FirstDate returns the first date in a file, or the zero time. No column has that name, and in a string its quotes are escaped.
func FirstDate(r io.ReaderAt, size int64) time.Time {
	const name, longest = `"_date":`, 32
	block := make([]byte, min(size, bufferSize)+longest)
	for offset := int64(0); offset < size; offset += bufferSize {
		n, _ := r.ReadAt(block, offset) // what cannot be read has no date
		if at := bytes.Index(block[:n], []byte(name)); at >= 0 && at < bufferSize {
			var ms int64
			if _, err := fmt.Sscanf(string(block[at+len(name):min(at+longest, n)]), "%d", &ms); err == nil {
				return time.UnixMilli(ms)
			}
		}
	}
	return time.Time{}
}
