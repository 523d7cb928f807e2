package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func (p planner) plan() (plan Plan) {
	tables := map[string]*Table{}
	table := func(name string) *Table {
		if tables[name] == nil {
			tables[name] = &Table{Table: name, Stays: p.now.Count(name)}
			for id := range p.now.Rows(name) {
				if p.isNewer(id) {
					tables[name].Newer++
				}
			}
		}
		return tables[name]
	}
	var guards, links []ovsdb.Operation
	for id, row := range p.rows {
		if why, cannot := p.conflicts[id]; cannot {
			table(row.table).Cannot++
			plan.Conflicts = append(plan.Conflicts, Row{row.table, id.String(), dbfile.NameOf(row.image()), why})
		} else if by, isReplaced := p.replaced[id]; isReplaced {
			plan.Replaced = append(plan.Replaced, Row{row.table, id.String(), dbfile.NameOf(row.image()), fmt.Sprintf("a client has made it anew, as %.8s", by)})
		} else if p.back[id] != nil {
			table(row.table).ComesBack++
			guards = append(guards, p.nameGuards(row)...)
			continue
		}
		for column, elements := range p.referencesOf(id, row) {
			if where := ovsdb.Is(p.standIn(id).String()); elements != "" {
				plan.Links += elements.Len()
				guards, links = append(guards, ovsdb.Require(row.table, where, true)), append(links, ovsdb.AddElements(row.table, where, column, elements))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		plan.Tables = append(plan.Tables, *tables[name])
	}
	slices.SortFunc(plan.Conflicts, compareRows)
	slices.SortFunc(plan.Replaced, compareRows)
	// The guards come first, where they look at the fewest rows.
	plan.Rows, plan.operations = len(p.back), p.withInserts(slices.Concat(guards, links, []ovsdb.Operation{ovsdb.Comment("ovndb-ocf: undo")}))
	return plan
}

func compareRows(a, b Row) int {
	return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UUID, b.UUID))
}

// withInserts yields some operations, and then one for each row that comes back.
func (p planner) withInserts(first []ovsdb.Operation) iter.Seq[ovsdb.Operation] {
	return func(yield func(ovsdb.Operation) bool) {
		for _, operation := range first {
			if !yield(operation) {
				return
			}
		}
		for id, row := range p.back {
			if !yield(ovsdb.InsertAs(row.table, id, row.image().JSON(p.referencesOf(id, row)))) {
				return
			}
		}
	}
}

// nameGuards keep a row from coming back beside one that has taken its name since the plan was made. An index does that by itself.
func (p planner) nameGuards(row *past) []ovsdb.Operation {
	name := row.image().Get("name")
	if _, isNameOwn := indexesOf(p.now.Schema.Tables[row.table]); !isNameOwn || name == "" {
		return nil
	}
	where := ovsdb.Where{{"name", "==", name.Text()}}
	for id, namesake := range p.now.Rows(row.table) {
		if namesake.Get("name") == name {
			where = append(where, [3]any{"_uuid", "!=", ovsdb.Ref(id.String())})
		}
	}
	return []ovsdb.Operation{ovsdb.Require(row.table, where, false)}
}

// ErrOldServer says that the server cannot undo.
var ErrOldServer = errors.New("OVS before 2.13 cannot give a row its old UUID")

// Live is what a plan needs of the database as it is.
func Live(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) (*ovsdb.Database, error) {
	return conn.DumpOf(ctx, db.Name(), func(_, column string) bool { return column == "name" })
}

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

// Apply carries the plan out whole, or not at all.
func (p Plan) Apply(ctx context.Context, conn *ovsdb.Conn, db ovn.DB) error {
	_, err := conn.TransactAll(ctx, db.Name(), p.operations)
	if ovsdb.IsRefusal(err) {
		return fmt.Errorf("nothing was changed: %v refuses the plan, perhaps because a client has changed it since; run this again: %.300w", db, err)
	} else if err != nil {
		return fmt.Errorf("%v did not answer, so it has all of the plan or none; run this again: %w", db, err)
	}
	return nil
}
