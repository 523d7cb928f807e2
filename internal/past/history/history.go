// Package history reads what a database's log says: its size at each moment, and its losses.
package history

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// resyncTime bounds the gap between the two records of a resync, which is no wipe.
const resyncTime = 2 * time.Minute

// History is what a database's files tell. Its Contents are those of the last.
type History struct {
	*dbfile.Contents
	// Points has the first record, and each that changed the counts or the lineage.
	Points []Point
	Losses []Loss
	Gaps   []Gap

	logs    Logs
	records []record
	dates   timeline
	steps   []step
	// rows is the size of each watched table after the last record.
	rows map[string]int
	// peaks has the sizes from which each table may yet collapse.
	peaks map[string]*peaks
}

type record struct {
	location
	continues bool
	// isWrite is false of the records with which a file begins.
	isWrite bool
	stamp   guard.Stamp
	cluster string
	index   uint64
}

// location is where a record begins.
type location struct {
	file   int
	offset int64
}

// Point is the state after one record.
type Point struct {
	Time   time.Time    `json:"time"`
	Counts guard.Counts `json:"counts"`

	lineage guard.Lineage
	// record is its place among all records.
	record int
}

// step is a record, or the two of a resync, that changed the lineage or the size of a table.
type step struct {
	Point
	// elapsed is the time since the first record, which goes on when the clock goes back.
	elapsed   time.Duration
	changes   []Change
	isNewFile bool
}

// Change is the size of a table before and after something.
type Change struct {
	Table  string `json:"table"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Open replays the files that hold a span of time, and keeps them open so that a compaction cannot take one away.
func Open(ctx context.Context, openLogs Opener, since, until time.Time) (*History, error) {
	for from := since; ; {
		logs, err := openLogs(ctx, from, until)
		if err != nil {
			return nil, err
		}
		h, err := read(ctx, logs)
		if err != nil {
			logs.Close()
			return nil, err
		}
		// If the clock that dates the records is ahead of the source's, the span begins in an earlier file.
		beginsLate := len(h.dates) > 0 && h.dates[0].After(since)
		if logs.IsAll || !beginsLate || logs.Files[0].Began.After(from) {
			return h, nil
		}
		from = logs.Files[0].Began.Add(-time.Millisecond)
		h.Close()
	}
}

// Read replays the first size bytes of an open file.
func Read(ctx context.Context, file io.ReaderAt, size int64) (*History, error) {
	return read(ctx, Logs{Files: []Log{{ReaderAt: file, Size: size}}, Close: func() {}, IsAll: true})
}

func read(ctx context.Context, logs Logs) (*History, error) {
	h := &History{logs: logs, Gaps: logs.Gaps, rows: map[string]int{}, peaks: map[string]*peaks{}}
	walker := Walker{Keep: func(table, _ string) bool { return ovn.IsGlobal(table) }}
	walker.Visit = func(db *ovsdb.Database, entry Entry) { h.observe(walker.Contents, db, entry) }
	if err := walker.Walk(ctx, logs.Files); err != nil {
		return nil, err
	}
	// The file keeps its observer, which must not keep the rows once Write has let them go.
	h.Contents, walker.db = walker.Contents, nil
	h.findLosses()
	for i, s := range h.steps {
		if i == 0 || s.Counts != h.steps[i-1].Counts || s.lineage != h.steps[i-1].lineage {
			h.Points = append(h.Points, s.Point)
		}
	}
	return h, nil
}

// Close closes the files.
func (h *History) Close() { h.logs.Close() }

// isWatched chooses the tables whose deletions can be a loss. The rest of SB
// comes and goes by itself, as flows and learnt addresses do.
func isWatched(schema *ovsdb.Schema, table string) bool {
	if db, _ := ovn.Named(schema.Name); db.Side() == ovn.SB {
		return table == "Datapath_Binding" || table == "Port_Binding"
	}
	return ovn.IsTenantTable(table)
}

func (h *History) observe(contents *dbfile.Contents, db *ovsdb.Database, entry Entry) {
	h.dates = append(h.dates, entry.Date)
	h.records = append(h.records, record{
		location: location{entry.File, entry.Offset}, continues: entry.continues, isWrite: !entry.First && !entry.IsNewFile,
		stamp: contents.Stamp, cluster: entry.Cluster, index: entry.Index,
	})
	next := step{Point: Point{Time: entry.Date, lineage: contents.Lineage, record: len(h.records) - 1}, isNewFile: entry.IsNewFile}
	for _, table := range entry.Tables {
		if rows := db.Count(table); rows != h.rows[table] && isWatched(db.Schema, table) {
			next.changes = append(next.changes, Change{table, h.rows[table], rows})
			h.rows[table] = rows
		}
	}
	next.changes = withoutMoves(next.changes)
	last := len(h.steps) - 1
	if last >= 0 && next.changes == nil && next.lineage == h.steps[last].lineage {
		return
	}
	for next.record > 0 && h.records[next.record].continues {
		next.record--
	}
	next.Counts = ovn.CountsIn(db)
	if last > 0 && h.steps[last].record == next.record {
		whole := &h.steps[last]
		whole.Counts, whole.lineage, whole.changes = next.Counts, next.lineage, net([]step{*whole, next})
	} else {
		h.steps = append(h.steps, next)
	}
}

func withoutMoves(changes []Change) []Change {
	if len(changes) < 2 {
		return changes
	}
	fewer := map[string]int{}
	for _, c := range changes {
		fewer[c.Table] = c.Before - c.After
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return HasMoved(c.Table, fewer) })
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
	return h.dates[len(h.dates)-1]
}

// Narrow leaves the points and losses of a span of time. The point that was current at its start moves there.
func (h *History) Narrow(since, until time.Time) {
	first, _ := h.dates.before(since)
	end := h.positionAt(until)
	for len(h.Points) > 1 && h.Points[1].record < first {
		h.Points = h.Points[1:]
	}
	if len(h.Points) > 0 && h.Points[0].record < first {
		h.Points[0].Time = since
	}
	h.Points = slices.DeleteFunc(h.Points, func(p Point) bool { return p.record >= end })
	h.Losses = slices.DeleteFunc(h.Losses, func(l Loss) bool { return l.lastRecord < first || l.record >= end })
}

// positionAt returns the number of records up to a time, or of all for the zero time.
func (h *History) positionAt(t time.Time) int {
	if t.IsZero() {
		return len(h.records)
	}
	position, _ := h.dates.after(t)
	return position
}
