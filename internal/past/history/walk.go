package history

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// Log is one of the files that a database has had.
type Log struct {
	io.ReaderAt
	Size int64
	// Began is when it became the database's file. The older records that it came with count as written then.
	Began time.Time
	// Inherited is the most bytes that it can have come with, or 0 if that is not known.
	// Shared is the length of those records that the file before it had too.
	Inherited, Shared int64
	// Done, unless it is nil, frees what reading has needed. The file stays readable.
	Done func()
}

// Gap is a time whose changes are known only by their sum.
type Gap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Damaged is the path of the segment at which it begins, if that is its cause.
	Damaged string `json:"damaged,omitzero"`
}

// Logs is a database's files in order, which stay readable until Close.
type Logs struct {
	Files []Log
	Gaps  []Gap
	Close func()
	// IsAll says that no older file is left out.
	IsAll bool
}

// Opener opens the files that hold a span of time. A zero time is no bound.
type Opener func(ctx context.Context, since, until time.Time) (Logs, error)

// FileOpener is the Opener of one file.
func FileOpener(path string) Opener {
	return func(context.Context, time.Time, time.Time) (Logs, error) {
		file, info, err := ovsdb.Open(path)
		if err != nil {
			return Logs{}, err
		}
		return Logs{Files: []Log{{ReaderAt: file, Size: info.Size()}}, Close: func() { file.Close() }, IsAll: true}, nil
	}
}

// Entry is a record in its place among a database's files.
type Entry struct {
	ovsdb.Record
	// File is the number of its file.
	File int
	// IsNewFile says that it leads from the end of one file to the beginning of the next.
	IsNewFile bool
	// IsResync says that it is the sum of a resync's two records.
	IsResync bool
	// continues says that it is a part of the entry before it.
	continues bool
}

// Walker replays a database's files as one log.
type Walker struct {
	// Keep chooses the columns. Track gives entries their changes, and joins those that only make sense together.
	Keep  func(table, column string) bool
	Track bool
	Visit func(*ovsdb.Database, Entry)
	// Contents is that of the file that is being read, or was read last.
	Contents *dbfile.Contents

	files int
	log   Log
	db    *ovsdb.Database
	last  Entry
	// hasOwn says that the file has had a record which it did not come with.
	hasOwn bool
	// held waits for the records that continue it, and net has their changes.
	held *Entry
	net  ovsdb.Net
}

// Walk reads some files to their end.
func (w *Walker) Walk(ctx context.Context, logs []Log) error {
	for _, log := range logs {
		if err := w.Read(ctx, log); err != nil {
			return err
		}
	}
	w.release()
	return nil
}

// Read reads the next file.
func (w *Walker) Read(ctx context.Context, log Log) error {
	w.log, w.files, w.hasOwn = log, w.files+1, false
	if w.db == nil && log.Shared > 0 {
		w.log.Shared, w.hasOwn = 0, true // no file before it was read, so its records repeat none
	}
	if !w.Track && w.db != nil {
		w.db, w.Contents = ovsdb.NewDatabase(w.db.Schema), nil // the rows need not be in memory twice
	}
	step := progress.BeginBytes(ctx, "replaying a file", log.Size)
	defer step.End()
	contents, err := dbfile.Replay(ctx, step.Reader(log), log.Size, ovsdb.Options{Keep: w.Keep, Track: w.Track}, w.observe)
	if log.Done != nil {
		log.Done()
	}
	if err == nil {
		w.Contents = contents
	}
	return err
}

// Flush passes on an entry that waits for a record to continue it.
func (w *Walker) Flush() { w.release() }

// IsHalfway reports whether the last record has deleted every row, and waits for the second half of a resync.
func (w *Walker) IsHalfway() bool { return w.held != nil && !w.held.IsResync && !w.held.IsNewFile }

// Advance reads what the last file has gained. After an error it must be read again.
func (w *Walker) Advance(size int64) error { return w.Contents.Advance(w.log, size) }

func (w *Walker) observe(contents *dbfile.Contents, db *ovsdb.Database, record ovsdb.Record) {
	before := w.db
	w.Contents, w.db = contents, db
	// A member's new file repeats the last entries of the old one.
	if record.Cluster != "" && record.Cluster == w.last.Cluster && record.Index <= w.last.Index {
		return
	}
	entry := Entry{Record: record, File: w.files - 1, IsNewFile: record.First && before != nil}
	if !dbfile.IsPlausible(entry.Date) {
		entry.Date = w.last.Date
	}
	isOld := w.cameWithFile(entry)
	if isOld {
		entry.Date = w.log.Began
	} else if dbfile.IsPlausible(record.Date) || !record.First {
		w.hasOwn = true
	}
	entry.IsResync = contents.RefilledAt == record.Offset && !record.First && entry.Date.Sub(w.last.Date) < resyncTime
	entry.continues = entry.IsResync || isOld && !record.First && w.last.IsNewFile
	entry.IsNewFile = entry.IsNewFile || entry.continues && w.last.IsNewFile
	if before != nil && before != db {
		entry.Tables = slices.Sorted(maps.Keys(db.Schema.Tables))
		if w.Track {
			entry.Changes = ovsdb.Diff(before, db)
		}
	}
	w.last = entry
	w.pass(entry, entry.IsNewFile || contents.WipedAt == record.Offset && !record.First)
}

// cameWithFile goes by a date only at a file's start. A later record with an older one only shows that the clock went back.
func (w *Walker) cameWithFile(entry Entry) bool {
	mayBeInherited := !w.hasOwn && (w.log.Inherited == 0 || entry.Offset < w.log.Inherited)
	return entry.Offset < w.log.Shared || mayBeInherited && entry.Date.Before(w.log.Began)
}

func (w *Walker) pass(entry Entry, mayContinue bool) {
	if !entry.continues && w.held != nil {
		w.db.AsBefore(entry.Changes, w.release)
	}
	if !w.Track || w.held == nil && !mayContinue {
		w.Visit(w.db, entry)
		return
	}
	if w.held == nil {
		w.held, w.net = &entry, ovsdb.Net{}
	}
	w.held.IsResync = entry.IsResync
	w.net.Add(entry.Changes)
}

func (w *Walker) release() {
	if entry := w.held; entry != nil {
		entry.Changes, entry.Tables = w.net.Differences(), nil
		w.held, w.net = nil, nil
		w.Visit(w.db, *entry)
	}
}
