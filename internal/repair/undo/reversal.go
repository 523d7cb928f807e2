package undo

import (
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// Of returns a loss's transactions.
func (l *Log) Of(found *loss.Loss) Work { return l.workOf(found.Transactions) }

func (h *rowHistory) workOf(transactions []*loss.Transaction) Work {
	w := Work{names: h.last}
	if len(transactions) == 0 {
		return w
	}
	isChosen, deleted, images := map[int]bool{}, map[ovsdb.UUID]int{}, map[ovsdb.UUID]ovsdb.Row{}
	for _, t := range slices.Backward(transactions) {
		isChosen[t.Position] = true
		for _, c := range reversal(t) {
			if c.Kind == merge.Insert && deleted[c.ID] == 0 {
				deleted[c.ID], images[c.ID] = t.Position, c.Row
			}
			w.changes = append(w.changes, h.withoutFormerMembers(c, images))
		}
	}
	// A row that has come back once, and has been deleted again, stays deleted.
	w.changes = slices.DeleteFunc(w.changes, func(c merge.Change) bool {
		_, exists := h.last.Row(c.Table, c.ID)
		return c.Kind == merge.Insert && !exists && h.created[c.ID] > deleted[c.ID]
	})
	first := transactions[0].Position
	w.options.IsNewer = func(id ovsdb.UUID) bool {
		at, isDeleted := deleted[id]
		return h.created[id] >= first && (!isDeleted || h.created[id] < at) || !isDeleted && h.lacks(id)
	}
	w.options.HasNewAddress = func(id ovsdb.UUID) bool { return h.addressed[id] > first && !isChosen[h.addressed[id]] }
	w.options.WasWritten = func(row ovsdb.UUID, column string, element ovsdb.Datum) bool {
		at := h.written[member{row, column, element.Key()}]
		return at > first && !isChosen[at]
	}
	return w
}

// withoutFormerMembers is for a port that its tenant has taken out of a group which no longer had it. Only the port's keys tell of that.
func (h *rowHistory) withoutFormerMembers(c merge.Change, deleted map[ovsdb.UUID]ovsdb.Row) merge.Change {
	group := ovn.Key(c.Row, ovn.GroupKey)
	if c.Table != "Port_Group" || group == "" {
		return c
	}
	return withMembers(c, func(id ovsdb.UUID) bool {
		port, exists := h.last.Row(portTable, id)
		if !exists {
			port = deleted[id]
		}
		return !strings.Contains(string(port.Get("external_ids")), ovn.GroupsKey) || strings.Contains(ovn.Key(port, ovn.GroupsKey), group)
	})
}

// withMembers returns a change to a group that adds only some ports.
func withMembers(c merge.Change, belongs func(port ovsdb.UUID) bool) merge.Change {
	isMember := func(element ovsdb.Datum) bool {
		id, _ := ovsdb.ParseUUID(element.Text())
		return belongs(id)
	}
	if ports := c.Row.Column("ports"); ports != nil {
		c.Row = c.Row.With(ports, c.Row.Get("ports").Where(isMember))
	}
	return c.Without(func(column *ovsdb.Column, element ovsdb.Datum, isAdded bool) bool {
		return column.Name == "ports" && isAdded && !isMember(element)
	})
}

// lacks reports whether a row is newer than the whole log, which may be a backup's or a follower's.
func (h *rowHistory) lacks(id ovsdb.UUID) bool {
	for table := range h.last.Schema.Tables {
		if _, exists := h.last.Row(table, id); exists {
			return false
		}
	}
	return true
}

// keptBesidePorts are the tables from which Neutron takes a port's names and addresses when it deletes the port.
var keptBesidePorts = []string{"DNS", "Address_Set"}

// reversal takes back the whole of what no tenant can have done. Of any other transaction, it takes back only the deletions.
func reversal(t *loss.Transaction) (changes []merge.Change) {
	isWhole := t.IsBeyondAPI && !t.IsSum
	isDeleted := map[ovsdb.UUID]bool{}
	for _, c := range t.Changes {
		isDeleted[c.ID] = c.Kind == merge.Delete
	}
	for _, c := range t.Changes {
		c = c.Reversed()
		switch {
		case !ovn.IsUsersTable(c.Table) || c.Kind == merge.Delete && !isWhole:
			continue
		case c.Kind != merge.Update:
		case isWhole || !t.IsSum && slices.Contains(keptBesidePorts, c.Table):
			c = c.Without(func(column *ovsdb.Column, _ ovsdb.Datum, _ bool) bool {
				return ovn.IsNorthdsColumn(c.Table, column.Name, c.Row)
			})
		default:
			c = onlyReferences(c, func(id ovsdb.UUID) bool { return isDeleted[id] })
		}
		if !c.IsEmpty() {
			changes = append(changes, c)
		}
	}
	return changes
}

// onlyReferences leaves of an update the references that it adds to some rows.
func onlyReferences(c merge.Change, isWanted func(ovsdb.UUID) bool) merge.Change {
	edits := c.Edits
	c.Edits = nil
	for _, edit := range edits {
		var wanted []ovsdb.Datum
		for to := range edit.Column.References(edit.To) {
			if isWanted(to.ID) {
				wanted = append(wanted, to.Element)
			}
		}
		edit.To = ovsdb.Union(wanted...)
		if edit.Column.Type.Max > 1 {
			edit.From = ""
		}
		if edit.To != "" {
			c.Edits = append(c.Edits, edit)
		}
	}
	return c
}
