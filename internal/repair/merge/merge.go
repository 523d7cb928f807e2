package merge

import (
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Options tells a merge what the rows cannot.
type Options struct {
	// IsNewer reports whether a row was made after the state that the changes lead to. Only such a row can have taken
	// another's place or address. If it is nil, every row may have.
	IsNewer func(ovsdb.UUID) bool
	// HasNewAddress reports whether an older row has got one since. It may be nil.
	HasNewAddress func(ovsdb.UUID) bool
	// WasWritten reports whether somebody has written a column's member since, even if its value is the same again. It may be nil.
	WasWritten func(row ovsdb.UUID, column string, member ovsdb.Datum) bool
}

// Result is what is to be done to the live database.
type Result struct {
	// Changes has one for each row. Those of updates begin from the live values.
	Changes []Change
	// Conflicts has the rows in which something stays as it is. Replaced has those that a client has made anew.
	Conflicts, Replaced []Remark

	live *ovsdb.Database
}

// Remark says what has happened to a row.
type Remark struct {
	Table string
	ID    ovsdb.UUID
	Row   ovsdb.Row
	Why   string
}

// row is one that the merge has touched.
type row struct {
	table string
	id    ovsdb.UUID
	// live is its present value, and now the merged one.
	live, now      ovsdb.Row
	isLive, exists bool
	// label names it, if neither value does.
	label ovsdb.Row
}

func (r *row) comesBack() bool { return r != nil && r.exists && !r.isLive }

type merger struct {
	Options
	Result
	rows map[ovsdb.UUID]*row
	// order has the rows as the changes first name them. Of two that exclude each other, the first wins.
	order []*row
	// standIns has, for a row that was made anew, the newer one.
	standIns map[ovsdb.UUID]ovsdb.UUID
	// spared has the rows that stay although a change deletes them.
	spared map[ovsdb.UUID]bool
}

// Merge applies some changes in order. It changes nothing in the live database.
func Merge(live *ovsdb.Database, changes []Change, options Options) Result {
	m := &merger{
		Options: options, Result: Result{live: live},
		rows: make(map[ovsdb.UUID]*row, len(changes)), standIns: map[ovsdb.UUID]ovsdb.UUID{}, spared: map[ovsdb.UUID]bool{},
	}
	byRow := make(map[ovsdb.UUID][]*Change, len(changes))
	for i, c := range changes {
		m.touch(c.Table, c.ID).label = c.Row
		byRow[c.ID] = append(byRow[c.ID], &changes[i])
	}
	for _, r := range m.order {
		m.apply(r, byRow[r.id])
	}
	m.refuseMisfits()
	m.findStandIns()
	m.refuseTaken()
	m.settleReferences()
	for m.refuseOrphans() {
		m.settleReferences()
	}
	m.collect()
	return m.Result
}

func (m *merger) touch(table string, id ovsdb.UUID) *row {
	if m.rows[id] == nil {
		live, isLive := m.live.Row(table, id)
		m.rows[id] = &row{table: table, id: id, live: live, now: live, isLive: isLive, exists: isLive}
		m.order = append(m.order, m.rows[id])
	}
	return m.rows[id]
}

// get returns a row as the merge has it so far.
func (m *merger) get(table string, id ovsdb.UUID) (ovsdb.Row, bool) {
	if r := m.rows[id]; r != nil {
		return r.now, r.exists
	}
	return m.live.Row(table, id)
}

func (m *merger) isNewer(id ovsdb.UUID) bool { return m.IsNewer == nil || m.IsNewer(id) }

func (m *merger) isRoot(table string) bool {
	return m.live.Schema.Tables[table] != nil && m.live.Schema.Tables[table].IsRoot
}

func (r *row) remark(format string, args ...any) Remark {
	values := r.now
	if len(values) == 0 {
		values = r.label
	}
	return Remark{r.table, r.id, values, fmt.Sprintf(format, args...)}
}

// refuse keeps a row from coming back.
func (m *merger) refuse(r *row, format string, args ...any) {
	r.exists = false
	m.Conflicts = append(m.Conflicts, r.remark(format, args...))
}

// refuseMisfits finds the rows that the schema has no place for.
func (m *merger) refuseMisfits() {
	for _, r := range m.order {
		if !r.comesBack() {
			continue
		}
		if m.live.Schema.Tables[r.table] == nil {
			m.refuse(r, "the schema no longer has its table")
			continue
		}
		for column := range r.now.All() {
			if r.exists && !m.live.Schema.HasColumn(r.table, column.Name) {
				m.refuse(r, "the schema no longer has its column %s", column.Name)
			}
		}
	}
}

func (m *merger) collect() {
	for _, r := range m.order {
		d := ovsdb.DifferenceOf(r.table, r.id, r.live, r.isLive, r.now, r.exists)
		if !r.isLive && !r.exists {
			continue
		}
		if change := ChangeOf(d); !change.IsEmpty() {
			m.Changes = append(m.Changes, change)
		}
	}
}
