package undo

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// sorter sorts the rows of some work by what Neutron says of them.
type sorter struct {
	Work
	Answer
	// images has the rows that come back, and isLeftOut those that do not after all.
	images    map[ovsdb.UUID]merge.Change
	isLeftOut map[ovsdb.UUID]bool
	isDeleted map[ovsdb.UUID]bool
}

// asNeutronHasIt leaves out what Neutron no longer has, but for the rows that were surplus before the loss. wasSurplus may be nil.
func (w Work) asNeutronHasIt(inventory *neutron.Inventory, wasSurplus func(neutron.Subject) bool) (Work, Answer) {
	s := sorter{
		Work: w, Answer: Answer{inventory: inventory, Projects: map[string]bool{}},
		images: map[ovsdb.UUID]merge.Change{}, isLeftOut: map[ovsdb.UUID]bool{}, isDeleted: map[ovsdb.UUID]bool{},
	}
	for _, c := range w.changes {
		s.isDeleted[c.ID] = c.Kind == merge.Delete
		if c.Kind == merge.Insert {
			s.images[c.ID] = c
		}
	}
	for _, c := range w.changes {
		s.sort(c, wasSurplus)
	}
	w.changes = nil
	for _, c := range s.changes {
		if !s.isLeftOut[c.ID] {
			w.changes = append(w.changes, s.withPresentMembers(c))
		}
	}
	slices.SortFunc(s.LeftOut, compareRows)
	return w, s.Answer
}

func (s *sorter) sort(c merge.Change, wasSurplus func(neutron.Subject) bool) {
	subject, isNeutrons := neutron.SubjectOf(c.Table, c.Row)
	resource, isThere := s.inventory.Find(subject)
	switch {
	case s.isLeftOut[c.ID]:
	case s.revisions != nil && s.isHarm(c, isThere && resource.Need == neutron.Required):
		s.Contested++
	case c.Row.Get("name").Text() == ovn.DropGroup && s.changesMoreThanPorts(c):
		s.Confirmed++
	case !isNeutrons:
	case c.Kind == merge.Delete && !isThere:
		s.Confirmed++
	case c.Kind == merge.Delete:
	case isThere && resource.Revision != neutron.NoRevision && s.revisions[c.ID] > max(resource.Revision, 0):
		s.Doubt = "Neutron's database looks restored: it lacks an update that the failover lost"
	case isThere:
		if s.changesMoreThanPorts(c) {
			s.Confirmed++
			s.Projects[resource.Project] = true
		}
		if subject.Kind == neutron.Router {
			s.sortParts(c, subject.ID, resource.Revision > ovn.Revision(c.Row))
		}
	case c.Kind != merge.Insert:
	case wasSurplus != nil && wasSurplus(subject):
		s.Surplus++
	default:
		s.Gone = append(s.Gone, subject)
		s.leaveOut(c)
	}
}

// isHarm reports whether a lost write is one that Neutron cannot have made.
func (s *sorter) isHarm(c merge.Change, isWanted bool) bool {
	takesFrom := func(columns ...string) bool {
		takes := func(edit merge.Edit) bool { return edit.From != "" && slices.Contains(columns, edit.Column.Name) }
		return slices.ContainsFunc(c.Edits, takes)
	}
	switch {
	case c.Row.Get("name").Text() == ovn.DropGroup:
		return c.Kind == merge.Delete || takesFrom("acls")
	case c.Kind == merge.Delete:
		return isWanted
	case c.Table == groupTable:
		return s.losesMember(c)
	}
	return isWanted && s.revisions[c.ID] == 0 && takesFrom("addresses", "port_security")
}

// losesMember reports whether a group loses a port that the same writes neither delete nor give a new revision.
func (s *sorter) losesMember(group merge.Change) bool {
	for _, to := range group.Reversed().References() {
		if group.Kind == merge.Update && to.Table == portTable && s.revisions[to.ID] == 0 && !s.isDeleted[to.ID] {
			return true
		}
	}
	return false
}

// changesMoreThanPorts is false of a row that only gets back ports which speak for themselves.
func (s *sorter) changesMoreThanPorts(c merge.Change) bool {
	if c.Kind != merge.Update {
		return true
	}
	for _, to := range c.References() {
		if s.images[to.ID].Table != portTable {
			return true
		}
	}
	return slices.ContainsFunc(c.Edits, func(edit merge.Edit) bool { return !edit.Column.HasReferences() })
}

// sortParts is for a router's routes and SNAT rules. One that Neutron lacks may be an operator's, unless Neutron has changed the router.
func (s *sorter) sortParts(router merge.Change, id neutron.ID, hasChanged bool) {
	for _, to := range router.References() {
		part, comesBack := s.images[to.ID]
		if comesBack && hasChanged && neutron.IsRoutersPart(part.Table, part.Row) && !s.inventory.HasPart(id, part.Table, part.Row) {
			s.leaveOut(part)
		}
	}
}

// leaveOut also leaves out the rows with no key of their own that only this one held.
func (s *sorter) leaveOut(c merge.Change) {
	if s.isLeftOut[c.ID] {
		return
	}
	s.isLeftOut[c.ID] = true
	s.LeftOut = append(s.LeftOut, rowOf(c.Table, c.ID, c.Row, "Neutron has deleted it"))
	for _, to := range c.References() {
		held, comesBack := s.images[to.ID]
		_, hasKey := neutron.SubjectOf(held.Table, held.Row)
		if table := s.names.Schema.Tables[to.Table]; comesBack && !hasKey && !to.Weak && table != nil && !table.IsRoot {
			s.leaveOut(held)
		}
	}
}

// withPresentMembers keeps a port out of a security group that it has left.
func (s *sorter) withPresentMembers(c merge.Change) merge.Change {
	group, isNeutrons := neutron.SubjectOf(c.Table, c.Row)
	if !isNeutrons || group.Kind != neutron.Group {
		return c
	}
	return withMembers(c, func(id ovsdb.UUID) bool {
		row, exists := s.names.Row(portTable, id)
		if !exists {
			row = s.images[id].Row
		}
		port, isNeutrons := neutron.SubjectOf(portTable, row)
		return !isNeutrons || !s.inventory.Has(port) || s.inventory.IsMember(port.ID, group.ID)
	})
}
