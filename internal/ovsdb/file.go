package ovsdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Format is a file's storage model.
type Format string

// The storage models.
const (
	Standalone Format = "standalone"
	Clustered  Format = "clustered"
)

// File is what a database file holds.
type File struct {
	// Database is the state before any damage. It is nil if there is no schema.
	*Database
	Format Format
	Size   int64
	// Intact is the length of the records that were replayed. Without Damage,
	// what follows them is a torn tail, as a crash leaves it.
	Intact int64
	Damage *Damage
	// HasDiffs says that OVS before 2.15 would take the file for empty.
	HasDiffs bool
	// Membership is set for a clustered file whose header is sound.
	Membership *Membership

	reader io.ReaderAt
	// options are those of the read, and hasRecord says that it has passed the first transaction.
	options   Options
	hasRecord bool
}

// Damage is the first fault in a file.
type Damage struct {
	Offset int64
	Cause  error
}

func (d *Damage) Error() string { return fmt.Sprintf("at byte %d, %v", d.Offset, d.Cause) }

// Record describes one transaction in a file.
type Record struct {
	First  bool  // in the file, as the one that a compaction writes is
	Offset int64 // of its header
	Date   time.Time
	Tables []string // those that it changed; valid until the next record
	// Comment is the client's. A backup server does not get it.
	Comment string
	// Cluster and Index are those of a Raft entry.
	Cluster string
	Index   uint64
	// Changes has each row before and after, if Options.Track is set. A record that holds a whole database has none.
	Changes []Difference
}

// Options says what a read keeps.
type Options struct {
	// Keep chooses the columns whose values are wanted. All are checked.
	Keep func(table, column string) bool
	// From skips the records before that offset, unchecked. An earlier read must
	// have found a record there that began with an empty database.
	From int64
	// Observe is called after each sound transaction.
	Observe func(*Database, Record)
	// Track fills Record.Changes. Rows are then replaced and never altered, so an observer may keep them.
	Track bool
	// ForOutline leaves in the file what Keep does not choose, for Database.Outline.
	ForOutline bool
}

// KeepAll keeps every column.
func KeepAll(_, _ string) bool { return true }

// Open opens a file for Read. It refuses a FIFO or a device, which could block.
func Open(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// Read replays the first size bytes of a file. Damage is a result; an error
// means that the file could not be read.
func Read(ctx context.Context, r io.ReaderAt, size int64, options Options) (*File, error) {
	r = cancellable{ctx, r}
	file, err := replay(r, size, options)
	if err != nil || file.Damage == nil || file.Database == nil || file.Intact == size {
		return file, err
	}
	// Records are applied while they stream past, before their checksum is
	// known. Damage is rare, so starting again is cheaper than an undo log.
	before, err := replay(r, file.Intact, Options{Keep: options.Keep, From: options.From, ForOutline: options.ForOutline})
	if err != nil {
		return nil, err
	}
	file.Database = before.Database
	if before.Database == nil {
		file.Membership = nil
	}
	return file, nil
}

type cancellable struct {
	ctx context.Context
	io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.ReaderAt.ReadAt(p, offset)
}

func replay(r io.ReaderAt, size int64, options Options) (*File, error) {
	log, err := newRecordLog(r, 0, size)
	if err != nil {
		return nil, err
	}
	file := &File{Size: size, reader: log.file, options: options, hasRecord: options.From > 0}
	if log.isClustered() {
		err = file.replayClustered(log)
	} else {
		err = file.replayStandalone(log)
	}
	file.Format, file.Intact = log.format, log.offset
	if errors.As(err, new(ioError)) {
		return nil, err
	}
	if err != nil {
		file.Damage = &Damage{Offset: log.offset, Cause: err}
	}
	return file, nil
}

// begin starts with an empty database.
func (f *File) begin(schema *Schema) {
	if !f.options.ForOutline {
		f.Database = newDatabase(schema, f.options.Keep)
		return
	}
	// A weak reference that dangles changes its row.
	f.Database = newDatabase(schema, func(table, column string) bool {
		t := &schema.Tables[table].Columns[column].Type
		return t.Key.Weak || t.Value.Weak || f.options.Keep != nil && f.options.Keep(table, column)
	})
	f.file = f.reader
}

func (f *File) replayStandalone(log *recordLog) error {
	schema, err := log.schema()
	if err != nil {
		return err
	}
	f.begin(schema)
	log.skipTo(f.options.From)
	if err := f.applyRecords(log); err != nil {
		return err
	}
	return f.finish()
}

func (f *File) applyRecords(log *recordLog) error {
	for txn := newTransaction(f.Database); ; f.hasRecord = true {
		offset := log.offset
		txn.tracks = f.options.Track && f.hasRecord
		err := log.next(func(body io.Reader, start, length int64) error {
			txn.start = start
			return txn.apply(body, log.again(start, length))
		})
		if isEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		f.HasDiffs = f.HasDiffs || txn.flagged
		if f.options.Observe != nil {
			f.options.Observe(f.Database, txn.record(!f.hasRecord, offset))
		}
	}
}

// Advance replays what a sound file has gained since it was read. After an error, the file must be read anew.
func (f *File) Advance(r io.ReaderAt, size int64) error {
	log, err := newRecordLog(r, f.Intact, size)
	switch {
	case err != nil:
	case f.Damage != nil:
		err = f.Damage
	case f.Format == Clustered:
		err = f.applyLaterEntries(log)
	default:
		err = f.applyRecords(log)
	}
	if err == nil {
		f.Size, f.Intact = size, log.offset
	}
	return err
}

// finish makes the checks that are too costly for every record.
func (f *File) finish() error {
	for _, name := range sortedKeys(f.tables) {
		table := f.tables[name]
		dropErr := f.dropDanglingWeakRefs(table)
		indexErr := table.checkIndexes(table.schema)
		if err := cmp.Or(dropErr, indexErr); err != nil {
			return err
		}
	}
	return nil
}

func (l *recordLog) schema() (schema *Schema, err error) {
	err = l.next(func(body io.Reader, _, length int64) error {
		if l.format == Clustered {
			return errors.New("it is a clustered database, not a standalone one")
		}
		schema, err = parseSchemaFrom(body, length)
		return err
	})
	if errors.Is(err, io.EOF) {
		err = errors.New("the file is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("no schema: %w", err)
	}
	return schema, nil
}

func parseSchemaFrom(r io.Reader, length int64) (*Schema, error) {
	if length > maxSchemaSize {
		return nil, fmt.Errorf("the schema has %d bytes", length)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return ParseSchema(text)
}

// SchemaOf reads only the schema of a standalone file.
func SchemaOf(r io.ReaderAt, size int64) (*Schema, error) {
	log, err := newRecordLog(r, 0, size)
	if err != nil {
		return nil, err
	}
	return log.schema()
}
