// Package backlog finds the changes of NB that northd has yet to carry to SB. It does no I/O.
package backlog

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Change is one that SB seems to lack.
type Change struct {
	// What names it, as in "the port vm1".
	What  string
	Since time.Time
	// Conditions has an operation for each database. Both succeed for as long as the change waits.
	// The files alone do not prove that, since they are read at two moments, and may be a follower's.
	Conditions ovn.Pair[ovsdb.Operation]

	record dbfile.RecordNumber
}

// network is a switch or a router.
type network struct {
	word, table string
	// key has the row's UUID in a datapath's external_ids.
	key string
}

var networks = []network{{"switch", "Logical_Switch", "logical-switch"}, {"router", "Logical_Router", "logical-router"}}

type comparison struct {
	nb, sb *dbfile.Dated
	// datapaths and bindings are SB's, by the identity of their rows in NB. The comparison takes out those that NB has.
	datapaths, bindings map[string]ovsdb.Row
	// answered is the last of NB's records that northd is known to have seen. It has refused whatever it left out up to there.
	answered dbfile.RecordNumber
	changes  []Change
}

// Find returns the changes whose rows show that SB lacks them, the oldest first, and the oldest that is in doubt, if any.
func Find(nb, sb *dbfile.Dated) ([]Change, *Doubt) {
	c := comparison{nb: nb, sb: sb, datapaths: map[string]ovsdb.Row{}, bindings: map[string]ovsdb.Row{}, answered: -1}
	for _, binding := range sb.Rows("Port_Binding") {
		c.bindings[binding.Get("logical_port").Text()] = binding
	}
	for _, datapath := range sb.Rows("Datapath_Binding") {
		ids := datapath.Get("external_ids")
		c.datapaths[cmp.Or(ids.Get(networks[0].key), ids.Get(networks[1].key))] = datapath
	}
	c.compareSequence()
	for _, kind := range networks {
		c.compareNetworks(kind)
	}
	c.findDeletions()
	c.noteMarker()
	doubt := c.findDoubt()
	changes := slices.DeleteFunc(c.changes, func(change Change) bool { return change.record <= c.answered })
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.record, b.record), strings.Compare(a.What, b.What)) })
	return changes, doubt
}

func (c *comparison) add(what string, record dbfile.RecordNumber, inNB, inSB ovsdb.Operation) {
	c.changes = append(c.changes, Change{
		What: what, Since: c.nb.DateOf(record), Conditions: ovn.Pair[ovsdb.Operation]{inNB, inSB}, record: record,
	})
}

// noteAnswer is for a row that SB has. One that was deleted and made anew may have the earlier one's answer.
func (c *comparison) noteAnswer(id ovsdb.UUID, identity string) {
	_, wasDeleted := c.nb.Deleted(identity)
	if created, isKnown := c.nb.Created(id); isKnown && !wasDeleted {
		c.answered = max(c.answered, created)
	}
}

// compareSequence goes by SB's own number. NB's sb_cfg rises even while every commit to SB fails.
func (c *comparison) compareSequence() {
	carried := c.sb.Sequence()
	if record, isKnown := c.nb.RaisedTo(carried); isKnown {
		c.answered = max(c.answered, record)
	}
	if record, exceeds := c.nb.Exceeds(carried); exceeds {
		isAbove := ovsdb.Where{{"nb_cfg", ">", carried}}
		c.add(fmt.Sprint("nb_cfg ", c.nb.Sequence()), record,
			ovsdb.Require(ovn.NB.Global(), isAbove, true), ovsdb.Require(ovn.SB.Global(), isAbove, false))
	}
}

func (n network) hasDatapath(id string, exists bool) ovsdb.Operation {
	return ovsdb.Require("Datapath_Binding", ovsdb.Where{{"external_ids", "includes", ovsdb.Map(n.key, id)}}, exists)
}

func hasBinding(port string, exists bool, more ...[3]any) ovsdb.Operation {
	return ovsdb.Require("Port_Binding", append(ovsdb.Where{{"logical_port", "==", port}}, more...), exists)
}

func (c *comparison) compareNetworks(kind network) {
	for id, row := range c.nb.Rows(kind.table) {
		identity := id.String()
		_, isInSB := c.datapaths[identity]
		delete(c.datapaths, identity)
		switch {
		case row.Get("enabled").Text() == "false":
		case !isInSB:
			what := fmt.Sprintf("the %s %.64s", kind.word, cmp.Or(row.Get("name").Text(), identity))
			c.add(what, c.nb.Changed(id), ovsdb.Require(kind.table, ovsdb.Is(identity), true), kind.hasDatapath(identity, false))
		default:
			c.noteAnswer(id, identity)
			for element := range row.Get("ports").Elements() {
				port, _ := ovsdb.ParseUUID(element.Text()) // it is a reference
				c.comparePort(kind.table+"_Port", port)
			}
		}
	}
}

func (c *comparison) comparePort(table string, id ovsdb.UUID) {
	port, _ := c.nb.Row(table, id)
	name := port.Get("name").Text()
	binding, isInSB := c.bindings[name]
	switch {
	case isInSB:
		c.noteAnswer(id, name)
		c.compareAddresses(table, id, port, binding)
	case table == "Logical_Router_Port" && !isValidRouterPort(port):
	default:
		inNB := ovsdb.Require(table, ovsdb.Is(id.String()), true)
		c.add(fmt.Sprintf("the port %.64s", name), c.nb.Changed(id), inNB, hasBinding(name, false))
	}
}

// isValidRouterPort is false of one that northd passes over.
func isValidRouterPort(port ovsdb.Row) bool {
	_, badMAC := net.ParseMAC(port.Get("mac").Text())
	_, _, badNetwork := net.ParseCIDR(port.Get("networks").Text())
	return badMAC == nil && badNetwork == nil
}

// compareAddresses is for an instance's port, whose addresses northd copies as they are.
func (c *comparison) compareAddresses(table string, id ovsdb.UUID, port, binding ovsdb.Row) {
	addresses, record := port.Get("addresses"), c.nb.Changed(id)
	isCopied := table == "Logical_Switch_Port" && port.Get("type").Text() == "" && !strings.Contains(string(addresses), "dynamic")
	if !isCopied || addresses == binding.Get("mac") || record == c.nb.Base {
		return
	}
	name, value := port.Get("name").Text(), c.nb.Schema.Tables[table].Columns["addresses"].JSON(addresses)
	inNB := ovsdb.Require(table, append(ovsdb.Is(id.String()), [3]any{"addresses", "==", value}), true)
	c.add(fmt.Sprintf("the change of the port %.64s", name), record, inNB, hasBinding(name, false, [3]any{"mac", "==", value}))
}

// findDeletions takes only those that NB's log shows, since northd also makes rows of its own.
func (c *comparison) findDeletions() {
	for identity, datapath := range c.datapaths {
		record, wasDeleted := c.nb.Deleted(identity)
		for _, kind := range networks {
			if ids := datapath.Get("external_ids"); wasDeleted && ids.Get(kind.key) == identity {
				what := fmt.Sprintf("the deletion of the %s %.64s", kind.word, cmp.Or(ids.Get("name"), identity))
				c.add(what, record, ovsdb.Require(kind.table, ovsdb.Is(identity), false), kind.hasDatapath(identity, true))
			}
		}
	}
	for _, kind := range networks {
		for _, port := range c.nb.Rows(kind.table + "_Port") {
			delete(c.bindings, port.Get("name").Text())
		}
	}
	for name := range c.bindings {
		if record, wasDeleted := c.nb.Deleted(name); wasDeleted {
			inNB := ovsdb.Require("Logical_Switch_Port", ovsdb.Where{{"name", "==", name}}, false)
			c.add(fmt.Sprintf("the deletion of the port %.64s", name), record, inNB, hasBinding(name, true))
		}
	}
}
