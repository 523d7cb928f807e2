package brake

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

// controllersColumns are those of a binding that a hypervisor writes.
var controllersColumns = []string{"chassis", "additional_chassis", "encap", "additional_encap", "up", "virtual_parent"}

// notNorthds are the tables of SB that northd does not fill from NB. What it deletes of them is learnt again.
var notNorthds = []string{
	global, "Connection", "SSL", "Chassis", "Chassis_Private", "Encap",
	"MAC_Binding", "FDB", "IGMP_Group", "Controller_Event", "Learned_Route",
}

// answer is what northd has done to SB in one transaction.
type answer struct {
	rows  []ovsdb.Difference
	flows []flowChange
}

func answerIn(sb *ovsdb.Database, entry history.Entry) (a answer) {
	a.flows = flowChangesOf(sb, entry.Changes)
	for _, d := range entry.Changes {
		d.Columns = slices.DeleteFunc(slices.Clone(d.Columns), func(name string) bool {
			return d.Table == bindingTable && slices.Contains(controllersColumns, name) || d.Table == monitorTable && name == "status"
		})
		isOfFlows := d.Table == flowTable || d.Table == datapathGroupTable && d.InA && d.InB
		if !isOfFlows && !slices.Contains(notNorthds, d.Table) && (d.InA != d.InB || len(d.Columns) > 0) {
			a.rows = append(a.rows, d)
		}
	}
	return a
}

// words returns those of the rows that it changes, of the flows that it takes away, and of the ports that it takes out of a group.
func (a answer) words() (found []string) {
	for _, d := range a.rows {
		found = append(found, wordsOf(d.Table, d.A)...)
		if d.Table != "Port_Group" {
			continue
		}
		for port := range d.A.Get("ports").Without(d.B.Get("ports")).Elements() {
			found = append(found, port.Text())
		}
	}
	for _, c := range a.flows {
		if c.lost != "" {
			found = append(found, wordsOf(flowTable, c.flow)...)
		}
	}
	return found
}

func (w words) has(member ovsdb.Datum) bool { return w[member.Text()] }

// reversal returns the changes that take some answers back, the oldest of which comes first. northd answers several
// transactions of NB in one, so it leaves what stands for ordinary work, and deletes nothing but flows.
func (e evidence) reversal(sb *ovsdb.Database, answers []answer) merge.Result {
	var changes []merge.Change
	var newDatapaths []ovsdb.Datum
	taken := wordsOfSteps(e.Steps)
	for _, a := range slices.Backward(answers) {
		for _, d := range a.rows {
			switch {
			case !d.InA && d.Table == datapathTable:
				newDatapaths = append(newDatapaths, d.ID.Datum())
			case d.InA && !e.isOrdinary(d):
				changes = append(changes, e.reversed(d))
			case hasLostPeer(d, taken):
				changes = append(changes, onlyPeer(e.reversed(d)))
			}
		}
	}
	freeTunnelKeys(sb, changes)
	result := merge.Merge(sb, changes, merge.Options{})
	comesBack := map[ovsdb.UUID]bool{}
	for _, c := range result.Changes {
		comesBack[c.ID] = c.Kind == merge.Insert
	}
	exists := func(datapath ovsdb.Datum) bool {
		id, _ := ovsdb.ParseUUID(datapath.Text())
		_, isLive := sb.Row(datapathTable, id)
		return isLive || comesBack[id]
	}
	result.Changes = append(result.Changes, e.flowsOf(answers, ovsdb.Union(newDatapaths...)).reverse(sb, exists)...)
	// Only flows held the other groups, and the server would drop those at once.
	result.Changes = withoutIdleGroups(result.Changes)
	return result
}

func (e evidence) isOrdinary(d ovsdb.Difference) bool {
	return e.Gone.name(d.Table, d.A) || d.InB && d.Table == bindingTable && e.Touched.name(d.Table, d.A)
}

// peerOption joins the two bindings of a router's port and its switch's.
const peerOption = "peer"

// hasLostPeer is true of a binding whose other end the loss has taken, even if ordinary work has written it too.
func hasLostPeer(d ovsdb.Difference, taken words) bool {
	return d.InA && d.InB && d.Table == bindingTable && taken[d.A.Get("options").Get(peerOption)]
}

func onlyPeer(c merge.Change) merge.Change {
	return c.Without(func(column *ovsdb.Column, member ovsdb.Datum, _ bool) bool {
		return column.Name != "options" || member.Get(peerOption) == ""
	})
}

// reversed takes no member from a set, since a new port may have joined that.
func (e evidence) reversed(d ovsdb.Difference) merge.Change {
	return merge.ChangeOf(d.Reversed()).Without(func(column *ovsdb.Column, member ovsdb.Datum, isAdded bool) bool {
		return !column.IsMap() && (!isAdded || e.Gone.has(member))
	})
}

func (e evidence) flowsOf(answers []answer, newDatapaths ovsdb.Datum) flowSum {
	sum := flowSum{}
	for _, a := range answers {
		for _, c := range a.flows {
			if e.Gone.name(flowTable, c.flow) {
				c.lost = ""
			}
			c.gained = c.gained.Without(newDatapaths)
			if e.Touched.name(flowTable, c.flow) {
				c.gained = ""
			}
			sum.add(c)
		}
	}
	return sum
}

func withoutIdleGroups(changes []merge.Change) []merge.Change {
	isHeld := map[ovsdb.UUID]bool{}
	for _, c := range changes {
		for _, to := range c.References() {
			isHeld[to.ID] = true
		}
	}
	return slices.DeleteFunc(changes, func(c merge.Change) bool { return c.Table == datapathGroupTable && !isHeld[c.ID] })
}
