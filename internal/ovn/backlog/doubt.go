package backlog

import (
	"strconv"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Doubt is a change of any table, after which northd has written nothing to SB.
// Either the change has no effect there, or northd does not work. Only a write to NB can tell which, and there are two.
//
// A ping is a wrong hv_cfg, which northd corrects in the next round of its loop. That costs no recompute, and reaches no hypervisor.
// A northd whose writes SB refuses answers it too. So a marker follows: a key in NB's options, which northd copies to SB's.
// Unlike a rise of nb_cfg, no hypervisor answers that, and Neutron does not judge its agents by it.
type Doubt struct {
	// What names it, as in "a change in NAT".
	What  string
	Since time.Time
	// Pinged is the time of a ping that waits, or else zero.
	Pinged time.Time
	// IsNorthdAlive says that northd has written hv_cfg since the change.
	IsNorthdAlive bool

	lastMarker string
}

const (
	// pingValue is none that a sequence number takes, and is too low to end a client's wait for the hypervisors.
	pingValue = -6641
	markerKey = "ovndb-ocf:marker"
)

var isPinged = ovsdb.Where{{"hv_cfg", "==", pingValue}}

// Ping writes one to NB.
func Ping() []ovsdb.Operation {
	ping := ovsdb.Update(ovn.NB.Global(), ovsdb.Where{}, ovsdb.Columns{"hv_cfg": pingValue})
	return []ovsdb.Operation{ping, ovsdb.Comment("ovndb-ocf: ask whether northd runs")}
}

// AwaitAnswer is refused if NB still has a ping after some time.
func AwaitAnswer(patience time.Duration) ovsdb.Operation {
	wait := ovsdb.Require(ovn.NB.Global(), isPinged, false)
	wait["timeout"] = max(patience.Milliseconds(), 0)
	return wait
}

// Mark writes a new marker to NB, unless another node has just done so.
func (d Doubt) Mark(now time.Time) []ovsdb.Operation {
	return []ovsdb.Operation{
		ovsdb.RemoveKey(ovn.NB.Global(), ovsdb.Where{}, "options", markerKey, d.lastMarker),
		ovsdb.AddKey(ovn.NB.Global(), ovsdb.Where{}, "options", markerKey, strconv.FormatInt(now.UnixMilli(), 10)),
		ovsdb.Comment("ovndb-ocf: ask whether northd writes to SB"),
	}
}

func markerOf(file *dbfile.Dated) string { return file.Global("options").Get(markerKey) }

// noteMarker takes the one that SB has for an answer.
func (c *comparison) noteMarker() {
	record, isKnown := c.nb.GlobalChanged(dbfile.Option(markerKey, markerOf(c.sb)))
	if isKnown {
		c.answered = max(c.answered, record)
	}
}

// findDoubt also adds the ping or the marker that waits, under the name of the change that it was written for.
func (c *comparison) findDoubt() *Doubt {
	edit, isFound := c.firstUnanswered()
	doubt := Doubt{What: "a change", lastMarker: markerOf(c.nb)}
	if isFound {
		doubt.What = "a change in " + edit.Table
	}
	if doubt.lastMarker != "" && doubt.lastMarker != markerOf(c.sb) {
		record, _ := c.nb.GlobalChanged(dbfile.Option(markerKey, doubt.lastMarker))
		has := ovsdb.Where{{"options", "includes", ovsdb.Map(markerKey, doubt.lastMarker)}}
		c.add(doubt.What, record, ovsdb.Require(ovn.NB.Global(), has, true), ovsdb.Require(ovn.SB.Global(), has, false))
		return nil
	}
	corrected, _ := c.nb.GlobalChanged("hv_cfg")
	if c.nb.Global("hv_cfg").Int() == pingValue {
		doubt.Pinged = c.nb.DateOf(corrected)
		c.add(doubt.What, corrected, ovsdb.Require(ovn.NB.Global(), isPinged, true), ovsdb.Require(ovn.SB.Global(), ovsdb.Where{}, true))
	}
	if !isFound {
		return nil
	}
	doubt.IsNorthdAlive = doubt.Pinged.IsZero() && corrected > edit.Record
	doubt.Since = c.nb.DateOf(edit.Record)
	// A compaction has taken whatever answers there were, so they are missed only from then on.
	if c.sb.Derived == 0 && c.sb.Compacted.After(doubt.Since) {
		doubt.Since = c.sb.Compacted
	}
	return &doubt
}

// firstUnanswered compares the dates of two files. If their clocks make an answer look early, that costs a ping and a marker.
func (c *comparison) firstUnanswered() (dbfile.Edit, bool) {
	var lastWrite time.Time
	if c.sb.Derived > 0 {
		lastWrite = c.sb.WritersDateOf(c.sb.Derived)
	}
	for _, edit := range c.nb.Edits {
		if edit.Record > c.answered && c.nb.WritersDateOf(edit.Record).After(lastWrite) {
			return edit, true
		}
	}
	return dbfile.Edit{}, false
}
