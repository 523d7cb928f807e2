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

// ErrReplaced says that another file has taken the place of the one that a Tailer reads.
var ErrReplaced = errors.New("the database's file was replaced meanwhile")

// Tailer reads a database's recent past, and then whatever its server appends. It keeps every row in memory.
type Tailer struct {
	journal Journal
	walker  history.Walker
	file    *dbfile.Live
	// rows and date are those of the last entry.
	rows *ovsdb.Database
	date time.Time
	// position counts the entries, and its file began after filePosition.
	position, filePosition int
}

// Tail shows a function each entry, with the rows as that has left them. Begin and Close follow it.
func (j Journal) Tail(visit func(*ovsdb.Database, history.Entry)) *Tailer {
	t := &Tailer{journal: j}
	t.walker = history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(rows *ovsdb.Database, entry history.Entry) {
		t.rows, t.date = rows, entry.Date
		t.position++
		visit(rows, entry)
	}}
	return t
}

// Begin reads those of the files since a time that a function chooses. The last must be among them.
func (t *Tailer) Begin(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	file, err := dbfile.OpenLive(t.journal.Path())
	if err != nil {
		return err
	}
	logs, err := t.journal.OpenLogs(ctx, since, time.Time{})
	if err != nil {
		file.Close()
		return err
	}
	defer logs.Close()
	if !file.IsAt(t.journal.Path()) {
		file.Close()
		return ErrReplaced
	}
	t.file = file
	files := choose(logs)
	last := len(files) - 1
	if err := t.walker.Walk(ctx, files[:last]); err != nil {
		return err
	}
	return t.readWhole(ctx, files[last])
}

// CatchUp is Begin at first. Afterwards it reads the rest of the file, and then any that has taken its place.
// It returns ErrNothing while there is no file, or no entry in it.
func (t *Tailer) CatchUp(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	err := t.readOn(ctx, since, choose)
	for errors.Is(err, ErrReplaced) && ctx.Err() == nil {
		err = t.readOn(ctx, since, choose)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && t.rows == nil {
		return ErrNothing
	}
	return err
}

func (t *Tailer) readOn(ctx context.Context, since time.Time, choose func(history.Logs) []history.Log) error {
	if t.file == nil {
		return t.Begin(ctx, since, choose)
	}
	if t.Advance() == nil {
		return nil
	}
	return t.reopen(ctx)
}

// Advance reads what the file has gained, even if it has been replaced.
func (t *Tailer) Advance() error {
	isCurrent, size := t.file.IsAt(t.journal.Path()), t.file.Size()
	if t.rows == nil || size < t.walker.Contents.Intact {
		return ErrReplaced
	}
	if err := t.walker.Advance(size); err != nil {
		return err
	} else if !isCurrent {
		return ErrReplaced
	}
	return nil
}

func (t *Tailer) reopen(ctx context.Context) error {
	file, err := dbfile.OpenLive(t.journal.Path())
	if err != nil {
		return err
	}
	t.file.Close()
	t.file = file
	return t.readWhole(ctx, history.Log{Began: t.date, Inherited: file.Size()})
}

func (t *Tailer) readWhole(ctx context.Context, log history.Log) error {
	defer debug.FreeOSMemory()
	defer resources.UseAllThreads()()
	t.filePosition = t.position
	log.ReaderAt, log.Size, log.Done = t.file, t.file.Size(), nil
	if err := t.walker.Read(ctx, log); err != nil {
		return err
	} else if damage := t.walker.Contents.Damage; damage != nil {
		return fmt.Errorf("%v's file is damaged %w", t.journal.DB, damage)
	}
	return nil
}

// IsInFile reports whether the entry with some number, from 1 on, is in the file that the database has now.
func (t *Tailer) IsInFile(position int) bool {
	return position > t.filePosition && t.file.IsAt(t.journal.Path())
}

// Term returns that of the last entry in a Raft member's file, and otherwise 0.
func (t *Tailer) Term() uint64 {
	member := t.walker.Contents.Membership
	if member == nil {
		return 0
	} else if len(member.Terms) == 0 {
		return member.StartTerm
	}
	return member.Terms[len(member.Terms)-1].Number
}

// TermsFirst returns the first index that a Raft member's file has of that term.
func (t *Tailer) TermsFirst() uint64 {
	member := t.walker.Contents.Membership
	if member == nil {
		return 0
	} else if t.Term() == member.StartTerm {
		return member.Start
	}
	return member.Terms[len(member.Terms)-1].First
}

// Rows returns nil before the first entry.
func (t *Tailer) Rows() *ovsdb.Database { return t.rows }

// IsHalfway reports whether the last record has deleted every row. That is the first half of a resync, unless the server follows none.
func (t *Tailer) IsHalfway() bool { return t.walker.IsHalfway() }

// Flush passes on an entry that waits for a record to continue it.
func (t *Tailer) Flush() { t.walker.Flush() }

// Close closes its file.
func (t *Tailer) Close() { t.file.Close() }
