package backlog

import (
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// hintLength is how much of an ACL's UUID its flows carry.
const hintLength = 8

// offerACL adds the last new ACL that must have a flow of its own.
func (c *comparison) offerACL(before time.Time) {
	matches := map[ovsdb.Datum]int{}
	for _, acl := range c.nb.Rows("ACL") {
		matches[acl.Get("match")]++
	}
	var last ovsdb.UUID
	latest := c.answered
	for id, record := range c.appliedACLs() {
		acl, _ := c.nb.Row("ACL", id)
		_, isNew := c.nb.Created(id)
		// ACLs with one match can share a flow, which goes on naming the first.
		_, hadTwin := c.nb.Deleted(dbfile.IdentityOf("ACL", id, acl))
		hasOwnFlow := !hadTwin && matches[acl.Get("match")] == 1
		if isNew && hasOwnFlow && record > latest && c.nb.DateOf(record).Before(before) {
			last, latest = id, record
		}
	}
	if latest == c.answered {
		return
	}
	hint := last.String()[:hintLength]
	isItsFlow := ovsdb.Where{{"external_ids", "includes", ovsdb.Map("stage-hint", hint)}}
	c.add("the ACL "+hint, latest, ovsdb.Require("ACL", ovsdb.Is(last.String()), true), ovsdb.Require("Logical_Flow", isItsFlow, false))
	c.changes[len(c.changes)-1].IsGuess = true
}

// appliedACLs returns those of switches, and of groups with ports, each with the last record that may have made it apply.
func (c *comparison) appliedACLs() map[ovsdb.UUID]dbfile.Record {
	applied := map[ovsdb.UUID]dbfile.Record{}
	for _, table := range []string{"Logical_Switch", "Port_Group"} {
		for holder, row := range c.nb.Rows(table) {
			if table == "Port_Group" && row.Get("ports") == "" {
				continue
			}
			for element := range row.Get("acls").Elements() {
				id, _ := ovsdb.ParseUUID(element.Text()) // it is a reference
				applied[id] = max(applied[id], c.nb.Changed(id), c.nb.Changed(holder))
			}
		}
	}
	return applied
}
