// Package undo brings deleted rows back into a live NB, in one transaction, and leaves all else as it is.
package undo

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Window is the time whose deletions are undone. A zero Until is no bound.
type Window struct {
	Since, Until time.Time
	// FileBegan, if it is known, is when the file that has the window's first record became the database's.
	FileBegan time.Time
}

// past is what the window has seen of one row.
type past struct {
	table string
	// first is the row before the window, unless it isNew, and last is the row at the window's end or at its deletion.
	first, last ovsdb.Row
	isNew       bool
	// deletion is the number of the transaction that deleted the row, or 0 if it exists or has come back.
	deletion int
	// unlinked has the references that went from each column.
	unlinked map[string][]ovsdb.Datum
}

// image returns the row as it was before any change that came with its deletion.
func (p *past) image() ovsdb.Row {
	if p.isNew {
		return p.last
	}
	return p.first
}

func (p *past) unlink(column string, references ovsdb.Datum) {
	if references == "" {
		return
	} else if p.unlinked == nil {
		p.unlinked = map[string][]ovsdb.Datum{}
	}
	p.unlinked[column] = append(p.unlinked[column], references)
}

// Deletions is what a log says of a window.
type Deletions struct {
	Window
	// Began is where the log begins. Gaps are those within the window.
	Began time.Time
	Gaps  []history.Gap
	// Any says that the window has deletions, even if they have been undone.
	Any bool
	// Candidates is set if the clock went back over an end of the window.
	Candidates history.Candidates

	rows map[ovsdb.UUID]*past
	// later has the rows that were created after the window.
	later map[ovsdb.UUID]ovsdb.Row
}

// isUndone leaves out the housekeeping, and the cluster's own way to be reached.
func isUndone(table string) bool { return ovn.IsTenantTable(table) && table != "SSL" }

// Find reads a window, and on to the end for the rows that have come back since.
func Find(ctx context.Context, source history.Source, window Window) (*Deletions, error) {
	from := window.Since
	if !window.FileBegan.IsZero() && window.FileBegan.Before(from) {
		from = window.FileBegan.Add(time.Millisecond)
	}
	logs, err := source(ctx, from.Add(-time.Millisecond), time.Time{})
	if err != nil {
		return nil, err
	}
	defer logs.Close()
	d := &Deletions{Window: window}
	d.Gaps = slices.DeleteFunc(logs.Gaps, func(gap history.Gap) bool { return gap.To.Before(window.Since) || window.isOver(gap.From) })
	d.Candidates, err = history.Over(window.Since, window.Until, func(sideOf history.SideOf) error {
		return d.read(ctx, logs.Files, sideOf)
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Deletions) read(ctx context.Context, files []history.Log, sideOf history.SideOf) error {
	d.rows, d.later, d.Any = map[ovsdb.UUID]*past{}, map[ovsdb.UUID]ovsdb.Row{}, false
	transactions := 0
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(_ *ovsdb.Database, entry history.Entry) {
		if transactions++; transactions == 1 {
			d.Began = entry.Date
		}
		side := sideOf(entry)
		for _, change := range entry.Changes {
			if isUndone(change.Table) && side != history.Before {
				d.add(change, transactions, side == history.After)
			}
		}
	}}
	if err := walker.Walk(ctx, files); err != nil {
		return err
	} else if damage := walker.Contents.Damage; damage != nil {
		return fmt.Errorf("this node's file is damaged %w; run this on another node", damage)
	}
	return nil
}

func (w Window) isOver(t time.Time) bool { return !w.Until.IsZero() && t.After(w.Until) }

func (d *Deletions) add(change ovsdb.Difference, transaction int, isLater bool) {
	p := d.rows[change.ID]
	switch {
	case p != nil && !change.InA:
		p.deletion = 0
	case isLater && !change.InA:
		d.later[change.ID] = change.B
	}
	if isLater {
		return
	} else if p == nil {
		p = &past{table: change.Table, first: change.A, last: change.A, isNew: !change.InA}
		d.rows[change.ID] = p
	}
	if !change.InB {
		p.last, p.deletion, d.Any = change.A, transaction, true
		return
	}
	for column, value := range p.last.All() {
		if column.HasReferences() {
			p.unlink(column.Name, value.Without(change.B.Get(column.Name)))
		}
	}
	p.last = change.B
}

// references yields each that a row has had in the window, by its column in a schema. One may come twice.
func (p *past) references(schema *ovsdb.Schema) iter.Seq2[*ovsdb.Column, ovsdb.Reference] {
	return func(yield func(*ovsdb.Column, ovsdb.Reference) bool) {
		table := schema.Tables[p.table]
		each := func(name string, value ovsdb.Datum) bool {
			if table != nil && table.Columns[name] != nil {
				for to := range table.Columns[name].References(value) {
					if !yield(table.Columns[name], to) {
						return false
					}
				}
			}
			return true
		}
		for name, values := range p.unlinked {
			for _, value := range values {
				if !each(name, value) {
					return
				}
			}
		}
		for column, value := range p.last.All() {
			if !each(column.Name, value) {
				return
			}
		}
	}
}
