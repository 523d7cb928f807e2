package merge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// draft is a row while its changes are applied. A set stays in pieces meanwhile, since thousands of changes may each add a member.
type draft struct {
	*row
	members map[*ovsdb.Column]map[string]ovsdb.Datum
	// conflicts names the columns in which something stays.
	conflicts []string
}

// apply is the three-way merge of one row.
func (m *merger) apply(r *row, changes []*Change) {
	d := draft{row: r}
	for _, c := range changes {
		switch {
		case c.Kind == Insert && !r.exists:
			r.now, r.exists, d.members = c.Row, true, nil
		case c.Kind == Delete && r.exists:
			d.join()
			m.delete(r, c.Row)
		case c.Kind == Update && r.exists:
			for _, edit := range c.Edits {
				m.edit(&d, c, edit)
			}
		}
	}
	d.join()
	if len(d.conflicts) > 0 && r.exists {
		slices.Sort(d.conflicts)
		columns := strings.Join(slices.Compact(d.conflicts), " and ")
		m.Conflicts = append(m.Conflicts, r.remark("its %s has been written since, and stays", columns))
	}
}

// delete spares a row that somebody has changed or added to.
func (m *merger) delete(r *row, was ovsdb.Row) {
	for _, name := range ovsdb.DifferenceOf(r.table, r.id, was, true, r.now, true).Columns {
		column := cmp.Or(was.Column(name), r.now.Column(name))
		hasOnlyLost := column.HasReferences() && r.now.Get(name).Without(was.Get(name)) == ""
		if !hasOnlyLost && !ovn.IsNorthdsColumn(r.table, name, was) {
			m.spared[r.id] = true
			m.Conflicts = append(m.Conflicts, r.remark("its %s has been written since, so it is not deleted", name))
			return
		}
	}
	r.exists = false
}

func (m *merger) wasWritten(d *draft, column *ovsdb.Column, member ovsdb.Datum) bool {
	return m.WasWritten != nil && m.WasWritten(d.id, column.Name, member)
}

func (m *merger) edit(d *draft, c *Change, edit Edit) {
	if !m.live.Schema.HasColumn(d.table, edit.Column.Name) {
		return
	}
	column := m.live.Schema.Tables[d.table].Columns[edit.Column.Name]
	// Neutron writes a port's or a router port's own values again with each revision, even those that stay the same.
	isRewritten := m.WasWritten == nil && !column.HasReferences() && ovn.Revision(d.live) > revisionAfter(c)
	if !isWhole(d.table, column) {
		m.editMembers(d, column, edit, isRewritten)
		return
	}
	switch value := d.now.Value(column); {
	case value == edit.To:
	case value != edit.From || isRewritten || m.wasWritten(d, column, ""):
		d.conflicts = append(d.conflicts, column.Name)
	default:
		d.now = d.now.With(column, edit.To)
	}
}

// revisionAfter returns the highest of Neutron's numbers that a change knows of.
func revisionAfter(c *Change) int {
	revision := ovn.Revision(c.Row)
	for _, edit := range c.Edits {
		if edit.Column.Name == "external_ids" {
			revision = max(revision, ovn.Revision(ovsdb.Row{}.With(edit.Column, edit.To)))
		}
	}
	return revision
}

func (m *merger) editMembers(d *draft, column *ovsdb.Column, edit Edit, isRewritten bool) {
	members := d.membersOf(column)
	from, to := byKey(edit.From), byKey(edit.To)
	keys := maps.Clone(from)
	maps.Copy(keys, to)
	for key, member := range keys {
		switch value := members[key]; {
		case value == to[key]:
		case value != from[key] || isRewritten || m.wasWritten(d, column, member):
			d.conflicts = append(d.conflicts, column.Name)
		case to[key] == "":
			delete(members, key)
		default:
			members[key] = to[key]
		}
	}
}

func byKey(value ovsdb.Datum) map[string]ovsdb.Datum {
	members := make(map[string]ovsdb.Datum, value.Len())
	for member := range value.Elements() {
		members[member.Key()] = member
	}
	return members
}

func (d *draft) membersOf(column *ovsdb.Column) map[string]ovsdb.Datum {
	if d.members == nil {
		d.members = map[*ovsdb.Column]map[string]ovsdb.Datum{}
	}
	if d.members[column] == nil {
		d.members[column] = byKey(d.now.Value(column))
	}
	return d.members[column]
}

func (d *draft) join() {
	for column, members := range d.members {
		d.now = d.now.With(column, ovsdb.Union(slices.Collect(maps.Values(members))...))
	}
	d.members = nil
}
