// Package history reads what a database's log says: its size at each moment, and its losses.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// resyncTime bounds the gap between the two records of a resync, which is no wipe.
const resyncTime = 2 * time.Minute

// History is what a file's log tells. A compaction erases it.
type History struct {
	*dbfile.Contents
	// Points has the first record, and each that changed the counts or the lineage.
	Points []Point
	Losses []Loss

	file    *os.File
	records []dated
	steps   []step
	// rows is the size of each watched table after the last record.
	rows map[string]int
	// peaks has the sizes from which each table may yet collapse.
	peaks map[string]*peaks
}

type dated struct {
	time   time.Time
	offset int64
}

// Point is the state after one record.
type Point struct {
	Time   time.Time    `json:"time"`
	Counts guard.Counts `json:"counts"`

	lineage guard.Lineage
	offset  int64
}

// step is a record, or the two of a resync, that changed the lineage or the size of a table.
type step struct {
	Point
	// record is its place among all records.
	record  int
	changes []Change
}

// Change is the size of a table before and after something.
type Change struct {
	Table  string `json:"table"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Open replays a file, and holds it open so that a compaction cannot take the log away.
func Open(ctx context.Context, path string) (*History, error) {
	file, info, err := ovsdb.Open(path)
	if err != nil {
		return nil, err
	}
	h, err := Read(ctx, file, info.Size())
	if err != nil {
		file.Close()
	}
	return h, err
}

// Read replays the first size bytes of an open file.
func Read(ctx context.Context, file *os.File, size int64) (h *History, err error) {
	h = &History{file: file, rows: map[string]int{}, peaks: map[string]*peaks{}}
	if h.Contents, err = dbfile.Replay(ctx, file, size, h.observe); err != nil {
		return nil, err
	}
	h.findLosses()
	for i, s := range h.steps {
		if i == 0 || s.Counts != h.steps[i-1].Counts || s.lineage != h.steps[i-1].lineage {
			h.Points = append(h.Points, s.Point)
		}
	}
	return h, nil
}

// Close closes the file.
func (h *History) Close() { h.file.Close() }

// isWatched chooses the tables whose deletions can be a loss. The rest of SB
// comes and goes by itself, as flows and learnt addresses do.
func isWatched(schema *ovsdb.Schema, table string) bool {
	if db, _ := ovn.Named(schema.Name); db.Side() == ovn.SB {
		return table == "Datapath_Binding" || table == "Port_Binding"
	}
	return ovn.IsTenantTable(table)
}

func (h *History) observe(contents *dbfile.Contents, db *ovsdb.Database, record ovsdb.Record) {
	when := record.Date
	if !dbfile.IsPlausible(when) {
		when = h.End()
	}
	h.records = append(h.records, dated{when, record.Offset})
	next := step{Point{when, ovn.CountsIn(db), contents.Lineage, record.Offset}, len(h.records) - 1, nil}
	for _, table := range record.Tables {
		if rows := db.Count(table); rows != h.rows[table] && isWatched(db.Schema, table) {
			next.changes = append(next.changes, Change{table, h.rows[table], rows})
			h.rows[table] = rows
		}
	}
	switch last := len(h.steps) - 1; {
	case last >= 0 && next.changes == nil && next.lineage == h.steps[last].lineage:
	case last > 0 && contents.RefilledAt == record.Offset && when.Sub(h.steps[last].Time) < resyncTime:
		wipe := &h.steps[last]
		wipe.Counts, wipe.lineage, wipe.changes = next.Counts, next.lineage, net([]step{*wipe, next})
	default:
		h.steps = append(h.steps, next)
	}
}

// net returns what some steps did to each table, in all.
func net(steps []step) (changes []Change) {
	for _, s := range steps {
		for _, change := range s.changes {
			if i := slices.IndexFunc(changes, func(c Change) bool { return c.Table == change.Table }); i >= 0 {
				changes[i].After = change.After
			} else {
				changes = append(changes, change)
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Table, b.Table) })
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Before == c.After })
}

// End returns the time of the last record.
func (h *History) End() time.Time {
	if len(h.records) == 0 {
		return time.Time{}
	}
	return h.records[len(h.records)-1].time
}

// OffsetAfter returns where the first record that is later than a time begins,
// and false if the log has nothing as old.
func (h *History) OffsetAfter(t time.Time) (int64, bool) {
	i := slices.IndexFunc(h.records, func(r dated) bool { return r.time.After(t) })
	if i < 0 {
		return h.Intact, true
	}
	return h.records[i].offset, i > 0
}

// ExactTime is the form of a time that tells one record from the next.
const ExactTime = "2006-01-02T15:04:05.000Z07:00"

// Choice is a state to go back to.
type Choice struct {
	// Offset is that of the first record to leave out.
	Offset int64
	// Loss is what it precedes, or else IsSalvage says that it precedes damage. With neither, it is a time's.
	Loss      *Loss
	IsSalvage bool
}

// Choose picks the state at a time. For the zero time it picks the one before the last loss
// that has not been made up for, or else before any damage, or else before the last loss.
func (h *History) Choose(at time.Time) (Choice, error) {
	if !at.IsZero() {
		offset, reaches := h.OffsetAfter(at)
		if !reaches {
			return Choice{}, fmt.Errorf("the log begins at %s, when the file was created or compacted; try another node's file, or a snapshot", h.Points[0].Time.Local().Format(ExactTime))
		}
		return Choice{Offset: offset, IsSalvage: h.Damage != nil && offset == h.Intact}, nil
	}
	loss, unhealed := h.Unhealed()
	switch salvage := h.Damage != nil; {
	case unhealed:
	case salvage:
		return Choice{Offset: h.Intact, IsSalvage: true}, nil //nolint:nilerr // damage is what it salvages from
	case len(h.Losses) == 0:
		return Choice{}, errors.New("the log shows no wipe, collapse or damage; try another node's file, or choose a time with --at")
	default:
		loss = h.Losses[len(h.Losses)-1]
	}
	return Choice{Offset: loss.Offset, Loss: &loss}, nil
}

// Write writes the chosen state to a new file, unless it is empty or unsound, and returns it.
func (h *History) Write(ctx context.Context, choice Choice, path string) (*ovsdb.Database, error) {
	state, err := dbfile.ReadWhole(ctx, h.file, choice.Offset)
	switch {
	case err != nil:
		return nil, err
	case state.Database == nil || state.IsEmpty():
		return nil, errors.New("the database had no rows")
	case state.Damage != nil:
		return nil, fmt.Errorf("the database was not sound: %w", state.Damage)
	}
	return state.Database, dbfile.WriteNew(ctx, path, state.Database)
}
