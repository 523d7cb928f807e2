package brake

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// northd shares one row among all datapaths that have a flow, and gives it another group whenever any of them changes.
// So flows are not put back row by row, but for each datapath.

const flowTable, datapathGroupTable, datapathTable = "Logical_Flow", "Logical_DP_Group", "Datapath_Binding"

// flowKey is all that a flow does.
type flowKey struct{ pipeline, table, priority, match, actions, meter ovsdb.Datum }

func keyOf(flow ovsdb.Row) flowKey {
	return flowKey{
		pipeline: flow.Get("pipeline"), table: flow.Get("table_id"), priority: flow.Get("priority"),
		match: flow.Get("match"), actions: flow.Get("actions"), meter: flow.Get("controller_meter"),
	}
}

// flowChange is the datapaths that have lost a flow, and those that have gained it.
type flowChange struct {
	flow         ovsdb.Row
	lost, gained ovsdb.Datum
}

// groups gives the row of a group of datapaths.
type groups func(ovsdb.UUID) ovsdb.Row

func groupsIn(sb *ovsdb.Database) groups {
	return func(id ovsdb.UUID) ovsdb.Row {
		row, _ := sb.Row(datapathGroupTable, id)
		return row
	}
}

func groupOf(flow ovsdb.Row) (ovsdb.UUID, bool) {
	return ovsdb.ParseUUID(flow.Get("logical_dp_group").Text())
}

func (g groups) datapathsOf(flow ovsdb.Row) ovsdb.Datum {
	if id, isShared := groupOf(flow); isShared {
		return g(id).Get("datapaths")
	}
	return flow.Get("logical_datapath")
}

// flowChangesOf goes by a transaction's changes, and by SB as that has left it.
func flowChangesOf(sb *ovsdb.Database, changes []ovsdb.Difference) (flows []flowChange) {
	changed, isRegrouped := map[ovsdb.UUID]ovsdb.Difference{}, false
	for _, d := range changes {
		if d.Table == datapathGroupTable || d.Table == flowTable {
			changed[d.ID] = d
			isRegrouped = isRegrouped || d.Table == datapathGroupTable && d.InA && d.InB
		}
	}
	after := groupsIn(sb)
	before := groups(func(id ovsdb.UUID) ovsdb.Row {
		if d, isChanged := changed[id]; isChanged {
			return d.A
		}
		return after(id)
	})
	add := func(flow ovsdb.Row, had, has ovsdb.Datum) {
		if had != has {
			flows = append(flows, flowChange{flow, had.Without(has), has.Without(had)})
		}
	}
	for _, d := range changes {
		switch {
		case d.Table != flowTable:
		case keyOf(d.A) == keyOf(d.B):
			add(d.A, before.datapathsOf(d.A), after.datapathsOf(d.B))
		default:
			add(d.A, before.datapathsOf(d.A), "")
			add(d.B, "", after.datapathsOf(d.B))
		}
	}
	if !isRegrouped {
		return flows
	}
	for id, flow := range sb.Rows(flowTable) {
		if _, isChanged := changed[id]; !isChanged {
			add(flow, before.datapathsOf(flow), after.datapathsOf(flow))
		}
	}
	return flows
}

// flowSum is what some transactions have done to each flow, in all.
type flowSum map[flowKey]flowChange

func (s flowSum) add(next flowChange) {
	sum, isKnown := s[keyOf(next.flow)]
	if !isKnown {
		s[keyOf(next.flow)] = next
		return
	}
	s[keyOf(next.flow)] = flowChange{
		flow:   sum.flow,
		lost:   ovsdb.Union(sum.lost.Without(next.gained), next.lost.Without(sum.gained)),
		gained: ovsdb.Union(sum.gained.Without(next.lost), next.gained.Without(sum.lost)),
	}
}

// reverse returns the changes that take the sum back in a live SB, for the datapaths that pass a test.
// A flow that comes back gets a row of its own, which northd joins with the others once it runs again.
func (s flowSum) reverse(sb *ovsdb.Database, exists func(datapath ovsdb.Datum) bool) []merge.Change {
	w := flowWriter{schema: sb.Schema, groups: map[ovsdb.Datum]ovsdb.UUID{}}
	has := map[flowKey]ovsdb.Datum{}
	for id, flow := range sb.Rows(flowTable) {
		key := keyOf(flow)
		sum, isChanged := s[key]
		if !isChanged {
			continue
		}
		datapaths := groupsIn(sb).datapathsOf(flow)
		has[key] = ovsdb.Union(has[key], datapaths)
		if left := datapaths.Without(sum.gained); left != datapaths {
			w.write(id, flow, true, left)
		}
	}
	for key, sum := range s {
		if lacking := sum.lost.Without(has[key]).Where(exists); lacking != "" {
			w.write(ovsdb.RandomUUID(), sum.flow, false, lacking)
		}
	}
	return w.changes
}

type flowWriter struct {
	schema  *ovsdb.Schema
	groups  map[ovsdb.Datum]ovsdb.UUID
	changes []merge.Change
}

// write gives a flow's row some datapaths, or deletes it if there are none.
func (w *flowWriter) write(id ovsdb.UUID, flow ovsdb.Row, isLive bool, datapaths ovsdb.Datum) {
	columns := w.schema.Tables[flowTable].Columns
	own, shared := columns["logical_datapath"], columns["logical_dp_group"]
	now := flow.With(own, datapaths)
	if shared != nil {
		now = now.With(shared, "")
	}
	if datapaths.Len() > 1 {
		now = flow.With(own, "").With(shared, w.groupFor(datapaths).Datum())
	}
	w.changes = append(w.changes, merge.ChangeOf(ovsdb.DifferenceOf(flowTable, id, flow, isLive, now, datapaths != "")))
}

func (w *flowWriter) groupFor(datapaths ovsdb.Datum) ovsdb.UUID {
	if _, exists := w.groups[datapaths]; !exists {
		w.groups[datapaths] = ovsdb.RandomUUID()
		row := ovsdb.Row{}.With(w.schema.Tables[datapathGroupTable].Columns["datapaths"], datapaths)
		w.changes = append(w.changes, merge.Change{Kind: merge.Insert, Table: datapathGroupTable, ID: w.groups[datapaths], Row: row})
	}
	return w.groups[datapaths]
}
