package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
)

// ErrReplaced says that another file has taken the place of the one that a Follower reads.
var ErrReplaced = errors.New("the database's file was replaced meanwhile")

// Follower reads a database's recent past, and then whatever its server appends. It keeps every row in memory.
type Follower struct {
	journal Journal
	walker  history.Walker
	file    *dbfile.Live
	// rows and date are those of the last entry.
	rows *ovsdb.Database
	date time.Time
	// position counts the entries, and its file began after filePosition.
	position, filePosition int
}

// Follow shows a function each entry, with the rows as that has left them. Begin and Close follow it.
func (j Journal) Follow(visit func(*ovsdb.Database, history.Entry)) *Follower {
	f := &Follower{journal: j}
	f.walker = history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(rows *ovsdb.Database, entry history.Entry) {
		f.rows, f.date = rows, entry.Date
		f.position++
		visit(rows, entry)
	}}
	return f
}

// Begin reads those of the files since a time that a function chooses. The last must be among them.
func (f *Follower) Begin(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	file, err := dbfile.OpenLive(f.journal.Path())
	if err != nil {
		return err
	}
	logs, err := f.journal.OpenLogs(ctx, since, time.Time{})
	if err != nil {
		file.Close()
		return err
	}
	defer logs.Close()
	if !file.IsAt(f.journal.Path()) {
		file.Close()
		return ErrReplaced
	}
	f.file = file
	files := choose(logs)
	last := len(files) - 1
	if err := f.walker.Walk(ctx, files[:last]); err != nil {
		return err
	}
	return f.readWhole(ctx, files[last])
}

// CatchUp is Begin at first. Afterwards it reads the rest of the file, and then any that has taken its place.
// It returns ErrNothing while there is no file, or no entry in it.
func (f *Follower) CatchUp(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	err := f.readOn(ctx, since, choose)
	for errors.Is(err, ErrReplaced) && ctx.Err() == nil {
		err = f.readOn(ctx, since, choose)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && f.rows == nil {
		return ErrNothing
	}
	return err
}

func (f *Follower) readOn(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	if f.file == nil {
		return f.Begin(ctx, since, choose)
	}
	if f.Advance() == nil {
		return nil
	}
	return f.reopen(ctx)
}

// Advance reads what the file has gained, even if it has been replaced.
func (f *Follower) Advance() error {
	isCurrent, size := f.file.IsAt(f.journal.Path()), f.file.Size()
	if f.rows == nil || size < f.walker.Contents.Intact {
		return ErrReplaced
	}
	if err := f.walker.Advance(size); err != nil {
		return err
	} else if !isCurrent {
		return ErrReplaced
	}
	return nil
}

func (f *Follower) reopen(ctx context.Context) error {
	file, err := dbfile.OpenLive(f.journal.Path())
	if err != nil {
		return err
	}
	f.file.Close()
	f.file = file
	return f.readWhole(ctx, history.Log{Began: f.date, Inherited: file.Size()})
}

func (f *Follower) readWhole(ctx context.Context, log history.Log) error {
	defer debug.FreeOSMemory()
	defer resources.UseAllThreads()()
	f.filePosition = f.position
	log.ReaderAt, log.Size, log.Done = f.file, f.file.Size(), nil
	if err := f.walker.Read(ctx, log); err != nil {
		return err
	} else if damage := f.walker.Contents.Damage; damage != nil {
		return fmt.Errorf("%v's file is damaged %w", f.journal.DB, damage)
	}
	return nil
}

// IsInFile reports whether the entry with some number, from 1 on, is in the file that the database has now.
func (f *Follower) IsInFile(position int) bool {
	return position > f.filePosition && f.file.IsAt(f.journal.Path())
}

// Term returns that of the last entry in a Raft member's file, and otherwise 0.
func (f *Follower) Term() uint64 {
	member := f.walker.Contents.Membership
	if member == nil {
		return 0
	} else if len(member.Terms) == 0 {
		return member.StartTerm
	}
	return member.Terms[len(member.Terms)-1].Number
}

// TermsFirst returns the first index that a Raft member's file has of that term.
func (f *Follower) TermsFirst() uint64 {
	member := f.walker.Contents.Membership
	if member == nil {
		return 0
	} else if f.Term() == member.StartTerm {
		return member.Start
	}
	return member.Terms[len(member.Terms)-1].First
}

// Rows returns nil before the first entry.
func (f *Follower) Rows() *ovsdb.Database { return f.rows }

// IsHalfway reports whether the last record has deleted every row. That is the first half of a resync, unless the server follows none.
func (f *Follower) IsHalfway() bool { return f.walker.IsHalfway() }

// Flush passes on an entry that waits for a record to continue it.
func (f *Follower) Flush() { f.walker.Flush() }

// Close closes its file.
func (f *Follower) Close() { f.file.Close() }
