package brake

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

// clockMargin allows for the clocks of NB's leader and of SB's, which may be two nodes.
const clockMargin = 250 * time.Millisecond

// controllersColumns are those of a binding that a hypervisor writes.
var controllersColumns = []string{"chassis", "additional_chassis", "encap", "additional_encap", "up", "virtual_parent"}

// notNorthds are the tables of SB that northd does not fill from NB. What it deletes of them is learnt again.
var notNorthds = []string{
	global, "Connection", "SSL", "Chassis", "Chassis_Private", "Encap", "MAC_Binding", "FDB", "IGMP_Group", "Controller_Event", "Learned_Route",
}

// revert undoes, in one transaction, what northd has done to SB since the loss began. Once that has been
// done, the state that it left is the one to keep, which any node finds in its own log whatever its clock says.
func (r *running) revert(ctx context.Context) error {
	defer debug.FreeOSMemory()
	state, began := r.state.Load(), time.Now()
	if state.Hold == nil {
		return nil
	}
	schema, differences, err := r.northdsChanges(ctx, state)
	if err != nil || len(differences) == 0 && state.Hold.Reverted {
		return err
	}
	hold := *state.Hold
	hold.Reverted = true
	where := whereKeyIs(HoldKey, state.holdText)
	_, err = r.transact(ctx, slices.Concat([]ovsdb.Operation{ovsdb.Require(global, where, true)}, ovsdb.Undo(schema, differences),
		[]ovsdb.Operation{ovsdb.SetKey(global, where, column, HoldKey, versioned.Encode(hold)), ovsdb.Comment("ovndb-ocf: revert")})...)
	if err != nil {
		return fmt.Errorf("put SB back: %w", err)
	}
	r.Log.Record(events.Hold, hold, "the brake holds northd, because deletions in NB since %s reach %d bound ports, and put %d rows of SB back in %d ms; run ovndb-ocf undo, or ovndb-ocf brake release",
		hold.Since.Format(time.RFC3339), hold.Ports, len(differences), time.Since(began).Milliseconds())
	return nil
}

// northdsChanges has SB as it is for side A, and as it should be for side B.
func (r *running) northdsChanges(ctx context.Context, state *State) (*ovsdb.Schema, []ovsdb.Difference, error) {
	logs, err := r.journal.Source(ctx, state.Hold.Since.Add(-time.Minute), time.Time{})
	if err != nil {
		return nil, nil, err
	}
	defer logs.Close()
	var schema *ovsdb.Schema
	var net ovsdb.Net
	_, err = history.Over(state.Hold.Since, time.Time{}, func(sideOf history.SideOf) (err error) {
		schema, net, err = changesDuring(ctx, logs.Files, state, sideOf)
		return err
	})
	return schema, reverse(net), err
}

// changesDuring sums what SB's log has since the loss began or, once that has been reverted, since the hold said so.
func changesDuring(ctx context.Context, files []history.Log, state *State, sideOf history.SideOf) (*ovsdb.Schema, ovsdb.Net, error) {
	net, isAfter := ovsdb.Net{}, false
	walker := history.Walker{Keep: ovsdb.KeepAll, Track: true, Visit: func(sb *ovsdb.Database, entry history.Entry) {
		if entry.Cluster != "" {
			entry.Date = entry.Date.Add(clockMargin)
		}
		if isAfter || !state.Hold.Reverted && sideOf(entry) == history.Within {
			net.Add(entry.Changes)
		} else if state.Hold.Reverted {
			isAfter = showsHold(sb, entry, state.holdText)
		}
	}}
	if err := walker.Walk(ctx, files); err != nil {
		return nil, nil, err
	} else if damage := walker.Contents.Damage; damage != nil {
		return nil, nil, fmt.Errorf("SB's file is damaged %w", damage)
	}
	return walker.Contents.Schema, net, nil
}

// showsHold asks the rows only at the log's beginning. By the time that a new file or a resync is visited, they have the next record too.
func showsHold(sb *ovsdb.Database, entry history.Entry, hold string) bool {
	if entry.First && !entry.IsNewFile {
		for _, row := range sb.Rows(global) {
			return row.Get(column).Get(HoldKey) == hold
		}
	}
	return slices.ContainsFunc(entry.Changes, func(d ovsdb.Difference) bool { return d.Table == global && d.B.Get(column).Get(HoldKey) == hold })
}

// reverse leaves what the hypervisors have written, unless it depends on a row that goes.
func reverse(net ovsdb.Net) (differences []ovsdb.Difference) {
	goes := func(to ovsdb.Reference) bool {
		d := net[to.ID]
		return !to.Weak && !d.InA && d.InB && !slices.Contains(notNorthds, d.Table)
	}
	for _, d := range net.Differences() {
		if d.Table == "Port_Binding" {
			d.Columns = slices.DeleteFunc(d.Columns, func(name string) bool { return slices.Contains(controllersColumns, name) })
		}
		isUndone := !slices.Contains(notNorthds, d.Table) && (d.InA != d.InB || len(d.Columns) > 0)
		for column, value := range d.B.All() {
			for to := range column.References(value) {
				isUndone = isUndone || !d.InA && goes(to)
			}
		}
		if isUndone {
			differences = append(differences, d.Reversed())
		}
	}
	return differences
}
