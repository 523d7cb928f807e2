package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// Work is some changes that are wanted in a live database.
type Work struct {
	changes []merge.Change
	options merge.Options
	// names has rows that the changes refer to.
	names *ovsdb.Database
	// refused has what is left out from the start.
	refused []Row
	// revisions has the one of Neutron's that each update leads to. It is nil unless the changes are lost writes.
	revisions map[ovsdb.UUID]int
}

// Row is one row of a plan.
type Row struct {
	Table string `json:"table"`
	UUID  string `json:"uuid"`
	Name  string `json:"name"`
	// NeutronsName is what its tenant calls it, or its network or router.
	NeutronsName string `json:"neutron_name,omitzero"`
	Project      string `json:"project,omitzero"`
	Instance     string `json:"instance,omitzero"`
	// Why says what happens to it.
	Why string `json:"why,omitzero"`
}

func rowOf(table string, id ovsdb.UUID, values ovsdb.Row, why string) Row {
	row := Row{
		Table: table, UUID: id.String(), Name: dbfile.NameOf(values), Why: why,
		NeutronsName: cmp.Or(ovn.NeutronsNames(values)...), Project: ovn.Key(values, ovn.ProjectKey),
	}
	if strings.HasPrefix(ovn.Key(values, "neutron:device_owner"), "compute:") {
		row.Instance = ovn.Key(values, ovn.InstanceKey)
	}
	return row
}

// Table is what a plan does in one table.
type Table struct {
	Table     string `json:"table"`
	ComesBack int    `json:"comes_back"`
	Cannot    int    `json:"cannot"`
	// Stays counts the rows that are there now, and Newer those of them that were created since the loss began.
	Stays int `json:"stays"`
	Newer int `json:"newer"`
	// Changed counts the rows that get values back, and Deleted those that go.
	Changed int `json:"changed,omitzero"`
	Deleted int `json:"deleted,omitzero"`
}

// Plan is one transaction.
type Plan struct {
	Tables []Table `json:"tables"`
	// Changes has each row that it writes.
	Changes   []Row `json:"changes"`
	Conflicts []Row `json:"conflicts"`
	// Replaced has the rows that a client has made anew. Those stay, and get what the deleted ones held.
	Replaced []Row `json:"replaced"`
	// Rows counts those that come back, and Links the places in other rows' sets that they get back.
	Rows  int `json:"rows"`
	Links int `json:"links"`

	result       merge.Result
	isUnattended bool
}

// Live reads what a plan needs of the database as it is.
func (w Work) Live(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) (*ovsdb.Database, error) {
	return conn.DumpOf(ctx, db.Name(), merge.Needs(w.changes))
}

// Plan changes nothing.
func (w Work) Plan(live *ovsdb.Database) Plan {
	var changes []merge.Change
	for _, c := range w.changes {
		now, isLive := live.Row(c.Table, c.ID)
		switch revision := w.revisions[c.ID]; {
		case isLive && c.Kind == merge.Insert:
			c = completion(c, now)
		case isLive && revision > 0 && ovn.Revision(now) >= revision:
			c = onlyMembers(c)
		}
		if !c.IsEmpty() {
			changes = append(changes, c)
		}
	}
	return w.describe(live, merge.Merge(live, changes, w.options))
}

// onlyMembers is for an update that Neutron has overtaken with another. Each writes all of the row, but for what that holds.
func onlyMembers(c merge.Change) merge.Change {
	return c.Without(func(column *ovsdb.Column, _ ovsdb.Datum, _ bool) bool {
		return !column.HasReferences() || column.Type.Max == 1
	})
}

// completion is for a row that has come back already, perhaps with only a part of what it held.
func completion(c merge.Change, now ovsdb.Row) merge.Change {
	whole := c.Row
	c.Kind = merge.Update
	for column, value := range whole.All() {
		if lacking := value.Without(now.Get(column.Name)); column.HasReferences() && lacking != "" {
			c.Edits = append(c.Edits, merge.Edit{Column: column, To: lacking})
		}
	}
	return c
}

func (w Work) describe(live *ovsdb.Database, result merge.Result) Plan {
	plan, tables := Plan{result: result, Conflicts: slices.Clone(w.refused)}, map[string]*Table{}
	table := func(name string) *Table {
		if tables[name] == nil {
			tables[name] = w.tableOf(live, name)
		}
		return tables[name]
	}
	for _, c := range result.Changes {
		values, why := c.Row, "comes back"
		switch c.Kind {
		case merge.Insert:
			plan.Rows++
			table(c.Table).ComesBack++
		case merge.Delete:
			why = "is deleted"
			table(c.Table).Deleted++
		case merge.Update:
			if known, exists := w.names.Row(c.Table, c.ID); exists {
				values = known
			}
			links, columns := summarise(c)
			plan.Links, why = plan.Links+links, "gets its "+strings.Join(columns, " and ")+" back"
			if slices.ContainsFunc(c.Edits, func(edit merge.Edit) bool { return !edit.Column.HasReferences() }) {
				table(c.Table).Changed++
			}
		}
		plan.Changes = append(plan.Changes, rowOf(c.Table, c.ID, values, why))
	}
	for _, note := range result.Conflicts {
		plan.Conflicts = append(plan.Conflicts, rowOf(note.Table, note.ID, note.Row, note.Why))
	}
	for _, row := range plan.Conflicts {
		table(row.Table).Cannot++
	}
	for _, note := range result.Replaced {
		plan.Replaced = append(plan.Replaced, rowOf(note.Table, note.ID, note.Row, note.Why))
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		plan.Tables = append(plan.Tables, *tables[name])
	}
	for _, rows := range [][]Row{plan.Changes, plan.Conflicts, plan.Replaced} {
		slices.SortFunc(rows, compareRows)
	}
	return plan
}

func (w Work) tableOf(live *ovsdb.Database, name string) *Table {
	table := &Table{Table: name, Stays: live.Count(name)}
	for id := range live.Rows(name) {
		if w.options.IsNewer != nil && w.options.IsNewer(id) {
			table.Newer++
		}
	}
	return table
}

func summarise(c merge.Change) (links int, columns []string) {
	for _, edit := range c.Edits {
		columns = append(columns, edit.Column.Name)
		if edit.Column.HasReferences() {
			links += edit.To.Len()
		}
	}
	return links, columns
}

func compareRows(a, b Row) int {
	return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UUID, b.UUID))
}

// ErrOldServer says that the server cannot undo.
var ErrOldServer = errors.New("OVS before 2.13 cannot give a row its old UUID")

// Check says why a server would not take a plan, or returns nil.
func Check(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) error {
	if writable, err := conn.IsWritable(ctx, db.Name(), "Connection"); !writable {
		return cmp.Or(err, fmt.Errorf("%v takes no writes here; see: ovndb-ocf status", db))
	}
	if takes, err := conn.TakesUUIDs(ctx, db.Name(), "Connection"); !takes {
		return cmp.Or(err, ErrOldServer)
	}
	return nil
}

// Apply carries the plan out together with some more operations, whole or not at all.
func (p Plan) Apply(ctx context.Context, conn *ovsdb.Conn, db ovn.DB, more ...ovsdb.Operation) error {
	more = append(more, loss.MarkAsUndo(db, p.isUnattended), ovsdb.Comment("ovndb-ocf: undo"))
	_, err := conn.TransactAll(ctx, db.Name(), func(yield func(ovsdb.Operation) bool) {
		for _, part := range []iter.Seq[ovsdb.Operation]{p.result.Guards(), p.result.Operations(), slices.Values(more)} {
			for operation := range part {
				if !yield(operation) {
					return
				}
			}
		}
	})
	if ovsdb.IsRefusal(err) {
		return fmt.Errorf("nothing was changed: %v refuses the plan, perhaps because a client has changed it since; "+
			"run this again: %.300w", db, err)
	} else if err != nil {
		return fmt.Errorf("%v did not answer, so it has all of the plan or none; run this again: %w", db, err)
	}
	return nil
}
