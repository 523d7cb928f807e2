package merge

import "github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"

// settleReferences makes every reference that the merge has written lead to a row that exists.
func (m *merger) settleReferences() {
	for _, r := range m.order {
		if !r.exists {
			continue
		}
		for _, column := range m.live.Schema.Tables[r.table].Columns {
			if value := r.now.Get(column.Name); column.HasReferences() && value != r.live.Get(column.Name) {
				r.now = r.now.With(column, m.settled(r, column))
			}
		}
	}
}

func (m *merger) settled(r *row, column *ovsdb.Column) ovsdb.Datum {
	value, live := r.now.Get(column.Name), r.live.Get(column.Name)
	added := value.Without(live)
	members := []ovsdb.Datum{value.Without(added)}
	for to := range column.References(added) {
		standIn, isReplaced := m.standIns[to.ID]
		if _, exists := m.get(to.Table, to.ID); exists {
			members = append(members, to.Element)
		} else if isReplaced && (!r.isLive || m.isRoot(to.Table)) {
			// Whoever made a port anew has chosen its groups among those that were there.
			members = append(members, to.ElementFor(standIn))
		}
	}
	for to := range column.References(live.Without(value)) {
		if m.spared[to.ID] {
			members = append(members, to.Element)
		}
	}
	settled := ovsdb.Union(members...)
	if r.isLive && (settled.Len() > column.Type.Max || settled.Len() < column.Type.Min) {
		return live
	}
	return settled
}

// refuseOrphans finds the rows that nothing would hold, which the server would drop at once, and those that
// lack a row which they need. It reports whether there was any.
func (m *merger) refuseOrphans() (found bool) {
	isHeld := make(map[ovsdb.UUID]bool, len(m.order))
	for _, r := range m.order {
		for _, to := range r.now.References() {
			if r.exists && !to.Weak && m.rows[to.ID] != nil {
				isHeld[to.ID] = true
			}
		}
	}
	for _, r := range m.order {
		if !r.comesBack() {
			continue
		}
		if !isHeld[r.id] && !m.isRoot(r.table) {
			m.refuse(r, "the row that held it is gone, or holds another")
			found = true
		} else if column := m.lackingColumn(r); column != "" {
			m.refuse(r, "the row in its column %s is gone", column)
			found = true
		}
	}
	return found
}

func (m *merger) lackingColumn(r *row) string {
	for name, column := range m.live.Schema.Tables[r.table].Columns {
		if column.HasReferences() && r.now.Get(name).Len() < column.Type.Min {
			return name
		}
	}
	return ""
}
