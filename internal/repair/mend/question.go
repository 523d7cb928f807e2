package mend

import (
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// question is whether Neutron still has a row that NB has deleted.
type question struct {
	// subject is the row's. For a router's route or SNAT rule, which has no key, it is the router's.
	subject neutron.Subject
	// part is that route or rule, with its table and the router's UUID.
	part   ovsdb.Row
	table  string
	router ovsdb.UUID
}

// questionsOf also reports whether a transaction deletes a row that stands by itself, and is not Neutron's.
func questionsOf(changes []ovsdb.Difference) (questions []question, hasForeign bool) {
	deleted := map[ovsdb.UUID]ovsdb.Difference{}
	for _, d := range changes {
		if d.InB || !ovn.IsUsersTable(d.Table) {
			continue
		}
		deleted[d.ID] = d
		if subject, isNeutrons := neutron.SubjectOf(d.Table, d.A); isNeutrons {
			questions = append(questions, question{subject: subject})
		} else if isForeign(d.Table, d.A) {
			hasForeign = true
		}
	}
	for _, d := range changes {
		router, isNeutrons := neutron.SubjectOf(d.Table, d.A)
		if !isNeutrons || router.Kind != neutron.Router || !d.InB {
			continue
		}
		for _, to := range d.A.References() {
			if part, isDeleted := deleted[to.ID]; isDeleted && neutron.IsRoutersPart(part.Table, part.A) {
				questions = append(questions, question{router, part.A, part.Table, d.ID})
			}
		}
	}
	return questions, hasForeign
}

// deletedQoS returns what a transaction's deleted QoS rows stood for.
func deletedQoS(changes []ovsdb.Difference) (deleted []neutron.QoS) {
	for _, d := range changes {
		if q, isNeutrons := neutron.QoSOf(d.Table, d.A); isNeutrons && !d.InB {
			deleted = append(deleted, q)
		}
	}
	return deleted
}

// isForeign is for a row that stands for nothing in Neutron's database.
func isForeign(table string, row ovsdb.Row) bool {
	switch table {
	case "Load_Balancer":
		return true // Octavia gives its own some of Neutron's keys
	case "Gateway_Chassis", "HA_Chassis_Group":
		return false // Neutron names these after what holds them, and gives them no key
	}
	return row.Get("name") != "" && !strings.Contains(string(row.Get("external_ids")), "neutron:")
}

// isWanted reports whether Neutron calls for the row.
func (q question) isWanted(inventory *neutron.Inventory) bool {
	if q.part != nil {
		return inventory.HasPart(q.subject.ID, q.table, q.part)
	}
	resource, isThere := inventory.Find(q.subject)
	return isThere && resource.Need == neutron.Required
}

// presence knows what NB has now. Neutron changes some things by deleting their rows and making others.
type presence struct {
	nb *ovsdb.Database
	// subjects and qos have those of the tables in isRead.
	subjects map[neutron.Subject]bool
	qos      map[neutron.QoS]bool
	isRead   map[string]bool
}

func presenceIn(nb *ovsdb.Database) presence {
	return presence{nb, map[neutron.Subject]bool{}, map[neutron.QoS]bool{}, map[string]bool{}}
}

func (p presence) has(q question) bool {
	table := q.subject.Kind.Table()
	if q.part != nil {
		router, exists := p.nb.Row(table, q.router)
		return !exists || p.holdsLike(router, q)
	}
	if !p.isRead[table] {
		p.isRead[table] = true
		for _, row := range p.nb.Rows(table) {
			subject, _ := neutron.SubjectOf(table, row)
			p.subjects[subject] = true
		}
	}
	return p.subjects[q.subject]
}

func (p presence) hasQoS(wanted neutron.QoS) bool {
	if !p.isRead[neutron.QoSTable] {
		p.isRead[neutron.QoSTable] = true
		for _, row := range p.nb.Rows(neutron.QoSTable) {
			q, _ := neutron.QoSOf(neutron.QoSTable, row)
			p.qos[q] = true
		}
	}
	return p.qos[wanted]
}

func (p presence) holdsLike(router ovsdb.Row, q question) bool {
	for _, to := range router.References() {
		held, _ := p.nb.Row(to.Table, to.ID)
		differs := func(column string) bool { return held.Get(column) != q.part.Get(column) }
		if to.Table == q.table && !slices.ContainsFunc([]string{"ip_prefix", "nexthop", "type", "logical_ip"}, differs) {
			return true
		}
	}
	return false
}
