package ovsdb

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
)

// CopyAsStandalone writes the first size bytes of a sound file as a standalone one, record by record,
// so that no row is held in memory. The file's own OVS reads the result.
func CopyAsStandalone(ctx context.Context, w io.Writer, r io.ReaderAt, size int64) error {
	log, err := newRecordLog(cancellable{ctx, r}, 0, size)
	if err != nil {
		return err
	} else if !log.isClustered() {
		_, err := io.Copy(w, io.NewSectionReader(log.file, 0, log.end))
		return err
	}
	header, m, err := log.raftHeader()
	if err != nil || m.Joining {
		return cmp.Or(err, errors.New("the member has not joined"))
	}
	entries, err := m.scan(log, header)
	if err != nil {
		return err
	}
	for i, entry := range slices.Backward(entries) {
		if entry.schema != nil && entry.rows == nil {
			return convertAsStandalone(ctx, w, r, size)
		} else if entry.schema != nil {
			return writeEntries(w, entries[i:])
		}
	}
	return errors.New("the file has no schema")
}

// convertAsStandalone is for a log whose older entries are in another schema.
func convertAsStandalone(ctx context.Context, w io.Writer, r io.ReaderAt, size int64) error {
	file, err := Read(ctx, r, size, Options{Keep: KeepAll})
	if err != nil {
		return err
	} else if file.Damage != nil {
		return file.Damage
	}
	return file.Write(w)
}

// writeEntries takes entries of which the first has a schema.
func writeEntries(w io.Writer, entries []raftRecord) error {
	out := bufio.NewWriterSize(w, bufferSize)
	err := NewDatabase(entries[0].schema).Write(out)
	for _, entry := range entries {
		if err == nil && entry.rows != nil {
			err = writeRecord(out, "JSON", func(w io.Writer) error {
				_, err := io.Copy(w, io.MultiReader(io.NewSectionReader(entry.rows, 0, entry.rows.Size()), strings.NewReader("\n")))
				return err
			})
		}
	}
	flushErr := out.Flush()
	return cmp.Or(err, flushErr)
}
