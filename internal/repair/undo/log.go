package undo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// Window is a time whose deletions and losses are undone. A zero Until is no bound.
type Window struct{ Since, Until time.Time }

// Log is what a database's past says of the transactions that took something.
type Log struct {
	// Began is where it begins.
	Began time.Time
	Gaps  []history.Gap
	// Candidates is set if the clock went back over an end of the window.
	Candidates history.Candidates

	isAll  bool
	finder *loss.Finder
	// within has the transactions of the window that take something.
	within []*loss.Transaction
	*rowHistory
}

// rowHistory is all that a Work keeps of a Log, whose transactions take as much memory again.
type rowHistory struct {
	// created has the position at which each row was last inserted, and written that of the last write to a member of a harmed row.
	created map[ovsdb.UUID]int
	written map[member]int
	// addressed has the position at which each row last had its addresses changed.
	addressed map[ovsdb.UUID]int
	// last is the state at its end.
	last *ovsdb.Database
}

// member is one of a column's. That of a column which is compared whole has no key.
type member struct {
	row         ovsdb.UUID
	column, key string
}

// Read reads from a time to the end. Without a window's start, Within is empty.
func Read(ctx context.Context, openLogs history.Opener, from time.Time, window Window) (*Log, error) {
	logs, err := openLogs(ctx, from, time.Time{})
	if err != nil {
		return nil, err
	}
	defer logs.Close()
	l := &Log{Gaps: logs.Gaps, isAll: logs.IsAll}
	read := func(sideOf history.SideOf) error { return l.read(ctx, logs.Files, sideOf) }
	l.Candidates, err = history.Over(window.Since, window.Until, read)
	return l, err
}

func (l *Log) read(ctx context.Context, files []history.Log, sideOf history.SideOf) error {
	l.finder, l.within = &loss.Finder{KeepsChanges: true}, nil
	l.rowHistory = &rowHistory{created: map[ovsdb.UUID]int{}, written: map[member]int{}, addressed: map[ovsdb.UUID]int{}}
	position, isHarmed := 0, map[ovsdb.UUID]bool{}
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(nb *ovsdb.Database, entry history.Entry) {
		position++
		if position == 1 {
			l.Began = entry.Date
		}
		t := l.finder.Visit(nb, entry)
		if side := sideOf(entry); t != nil && side == history.Within {
			l.within = append(l.within, t)
		}
		for _, d := range entry.Changes {
			if t != nil && d.InA {
				isHarmed[d.ID] = true
			}
			if d.InA && d.InB && !slices.Equal(ovn.Addresses(d.A), ovn.Addresses(d.B)) {
				l.addressed[d.ID] = position
			}
			if !d.InA {
				l.created[d.ID] = position
			} else if d.InB && isHarmed[d.ID] {
				l.noteWrites(merge.ChangeOf(d), position)
			}
		}
	}}
	if err := walker.Walk(ctx, files); err != nil {
		return err
	} else if damage := walker.Contents.Damage; damage != nil {
		return fmt.Errorf("this node's file is damaged %w; run this on another node", damage)
	}
	l.last = walker.Contents.Database
	return nil
}

func (l *Log) noteWrites(c merge.Change, position int) {
	c.Without(func(column *ovsdb.Column, element ovsdb.Datum, _ bool) bool {
		l.written[member{c.ID, column.Name, element.Key()}] = position
		return true
	})
}

// Within returns the deletions and the losses of the window.
func (l *Log) Within() Work {
	var chosen []*loss.Transaction
	for _, t := range l.within {
		if t.IsBeyondAPI || len(t.Deleted) > 0 {
			chosen = append(chosen, t)
		}
	}
	return l.workOf(chosen)
}

// Find returns the loss that a record tells of, or nil.
func (l *Log) Find(record history.Recorded) *loss.Loss {
	if found := l.finder.ByID(record.ID); found != nil {
		return found
	}
	first, _ := ovsdb.ParseUUID(record.First) // no loss has the zero UUID
	return l.finder.Insist(first)
}

// Open lists the losses that the log shows and nobody has ended, the oldest first.
func (l *Log) Open() (open []history.Recorded) {
	for _, found := range l.finder.Losses {
		if found.IsFound && found.State == history.IsOpen && !loss.IsMadeGood(l.last, found.Probes) {
			open = append(open, found.Recorded)
		}
	}
	return open
}
