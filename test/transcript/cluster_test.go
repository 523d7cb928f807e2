package transcript_test

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

var commands = map[string]func(*cluster, call){
	"node": (*cluster).describe, "silent": (*cluster).silence, "witness": (*cluster).setWitness, "last-master": (*cluster).setLastMaster,
	"wait": (*cluster).wait, "snapshot": (*cluster).snapshot,
	"elect": (*cluster).elect, "qualify": (*cluster).qualify, "promote": (*cluster).promote, "demote": (*cluster).demote,
	"accept": (*cluster).accept, "follow": (*cluster).follow, "adopt": (*cluster).adopt, "heal": (*cluster).heal,
	"raft": (*cluster).describeRaft, "raft-start": (*cluster).startRaft,
}

// cluster is the evidence so far.
type cluster struct {
	guard.Election
	snapshots map[guard.Node]guard.Copy
	raft      map[string]raftNode
	out       io.Writer
}

func newCluster(out io.Writer) *cluster {
	return &cluster{
		Election: guard.Election{
			Reports: map[guard.Node]guard.Report{}, Silent: map[guard.Node]guard.Silence{},
			Now: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC), Policy: guard.Policy{Patience: time.Minute},
		},
		snapshots: map[guard.Node]guard.Copy{}, raft: map[string]raftNode{}, out: out,
	}
}

func (c *cluster) say(format string, args ...any) { fmt.Fprintf(c.out, indent+format+"\n", args...) }

// reported returns the node that an operand names, which must have a copy.
func (c *cluster) reported(call call, operand int) (guard.Node, guard.Report) {
	node := guard.Node(call.operand(operand))
	require.Contains(call.t, c.Reports, node, call.place)
	return node, c.Reports[node]
}

func takeCounts(call call, counts *guard.Counts) {
	take(call, "ports", counts, func(text string) (guard.Counts, error) {
		var ports int
		_, err := fmt.Sscan(text, &ports)
		switches := (ports + 99) / 100
		return guard.Counts{Switches: switches, Ports: ports, Datapaths: switches, Bindings: ports}, err
	})
	call.number("datapaths", &counts.Datapaths)
	call.number("bindings", &counts.Bindings)
}

func takeLineages(call call, name string, lineages *guard.Lineages) {
	take(call, name, lineages, func(text string) (guard.Lineages, error) {
		return guard.Lineages{NB: guard.Lineage(text), SB: guard.Lineage(text)}, nil
	})
}

func (c *cluster) takeCopy(call call, own *guard.Copy) {
	takeLineages(call, "lineage", &own.Lineages)
	takeText(call, "sb-lineage", &own.Lineages.SB)
	take(call, "stamp", &own.Stamp, guard.ParseStamp)
	takeCounts(call, &own.Counts)
	own.Digest = guard.Digest(fmt.Sprint(own.Lineages.NB, own.Counts.Ports))
	takeText(call, "rows", &own.Digest)
	take(call, "changed", &own.Changed, func(text string) (time.Time, error) {
		offset, err := time.ParseDuration(text)
		return c.Now.Add(offset), err
	})
	call.number("orphan-datapaths", &own.OrphanDatapaths)
	call.number("orphan-bindings", &own.OrphanBindings)
	takeText(call, "missing", &own.Missing)
	takeText(call, "damage", &own.Damage)
	takeText(call, "schema-fault", &own.SchemaFault)
	takeText(call, "schema-newer", &own.SchemaNewer)
	call.yesNo("unreadable", &own.Unreadable)
	call.yesNo("restored", &own.Restored)
	call.yesNo("linked", &own.Linked)
}

func (c *cluster) describe(call call) {
	report := guard.Report{WaitingSince: c.Now}
	c.takeCopy(call, &report.Copy)
	call.yesNo("synced", &report.Synced)
	call.yesNo("serves", &report.Serves)
	call.yesNo("has-snapshot", &report.HasSnapshot)
	takeText(call, "follows", &report.Follows)
	takeText(call, "disk", &report.Disk.State)
	takeLineages(call, "predecessor", &report.Predecessor)
	for _, name := range call.operands {
		c.Reports[guard.Node(name)] = report
		delete(c.Silent, guard.Node(name))
	}
}

func (c *cluster) silence(call call) {
	kinds := map[string]guard.Silence{"may-come": guard.MayCome, "gone": guard.Gone, "shell-agent": guard.Unguarded}
	require.Contains(call.t, kinds, call.operand(1), call.place)
	c.Silent[guard.Node(call.operand(0))] = kinds[call.operand(1)]
	delete(c.Reports, guard.Node(call.operand(0)))
}

func (c *cluster) setWitness(call call) {
	c.Witness, c.WitnessFault = nil, nil
	if len(call.operands) > 0 {
		_, c.WitnessFault = guard.ParseWitness(call.operand(0))
		return
	}
	w := guard.Witness{}
	takeLineages(call, "lineage", &w.Lineages)
	takeText(call, "master", &w.Master)
	takeCounts(call, &w.Counts)
	take(call, "floor", &w.Floor, guard.ParseStamp)
	takeText(call, "floor-rows", &w.FloorDigest)
	take(call, "seal", &w.Seal, guard.ParseStamp)
	var term int
	call.number("term", &term)
	w.Term = guard.Term(term)
	c.Witness, c.LastMaster = &w, w.Master
}

func (c *cluster) setLastMaster(call call) { c.LastMaster = guard.Node(call.operand(0)) }

func (c *cluster) wait(call call) {
	pause, err := time.ParseDuration(call.operand(0))
	require.NoError(call.t, err, call.place)
	c.Now = c.Now.Add(pause)
}

func (c *cluster) snapshot(call call) {
	var saved guard.Copy
	c.takeCopy(call, &saved)
	c.snapshots[guard.Node(call.operand(0))] = saved
}

func (c *cluster) sayVerdict(node guard.Node, verdict guard.Verdict) {
	if verdict.Outcome == guard.Promote {
		preference := map[guard.Preference]string{
			guard.LastResort: " as a last resort",
			guard.Preferred:  " by preference",
			guard.Chosen:     " before all others",
		}
		c.say("%s: promote%s: %s", node, preference[verdict.Preference], verdict.Explain())
	}
	for _, reason := range verdict.Reasons {
		c.say("%s: %s (%s): %s", node, verdict.Outcome, reason.Code, reason.Message)
	}
}

func (c *cluster) elect(call) {
	verdicts := c.Decide()
	for _, node := range slices.Sorted(maps.Keys(verdicts)) {
		c.sayVerdict(node, verdicts[node])
	}
}

func (c *cluster) qualify(call call) {
	node, _ := c.reported(call, 0)
	c.sayVerdict(node, c.Qualify(node))
}

func (c *cluster) promote(call call) {
	node, report := c.reported(call, 0)
	verdict := c.Decide()[node]
	if verdict.Outcome != guard.Promote {
		c.say("not promoting %s: %s", node, verdict.Explain())
		return
	}
	if c.MayLoseWrites(node, verdict) {
		c.say("the last master's last writes may be lost")
	}
	next := c.NextWitness(node, report.Copy, verdict.Ground == guard.Accepted)
	report.Stamp, report.Serves, report.Synced, report.Restored, report.Follows = next.Term.First(), true, true, false, ""
	c.Witness, c.LastMaster, c.Acceptance, c.Reports[node] = &next, node, nil, report
	c.say("%s is the master of term %d, with %d ports; the floor is %v", node, next.Term, next.Counts.Ports, next.Floor)
}

// demote seals the master's copy, and those of the nodes that follow it.
func (c *cluster) demote(call call) {
	master, own := c.reported(call, 0)
	require.NotNil(call.t, c.Witness, call.place)
	own.Stamp = own.Stamp.Next()
	c.Witness.Seal, c.Witness.Counts = own.Stamp, own.Counts
	for node, report := range c.Reports {
		if node == master || report.Follows == master {
			c.Reports[node] = guard.Report{Copy: own.Copy, Synced: true, WaitingSince: c.Now}
		}
	}
	c.say("the seal is %v", own.Stamp)
}

func (c *cluster) accept(call call) {
	node, report := c.reported(call, 0)
	for _, loss := range c.Losses(node) {
		c.say("%s", loss)
	}
	c.Acceptance = &guard.Acceptance{Node: node, Copy: report.Fingerprint()}
}

func (c *cluster) follow(call call) {
	node, own := c.reported(call, 0)
	master, theirs := c.reported(call, 1)
	witness := c.Witness
	if !witness.Guards(master, theirs.Head) {
		if reason := guard.MayFollow(own.Copy, master, theirs.Head, theirs.Counts, witness); reason != nil {
			c.say("%s does not follow (%s): %s", node, reason.Code, reason.Message)
			return
		}
		witness = nil
	}
	if own.HoldsData() && guard.HasOwnData(own.Copy, witness) {
		c.say("%s saves its copy", node)
	}
	c.Reports[node] = guard.Report{Copy: theirs.Copy, Synced: true, Follows: master}
	c.say("%s follows %s, and has %d ports", node, master, theirs.Counts.Ports)
}

func (c *cluster) adopt(call call) {
	node, _ := c.reported(call, 0)
	if reason := c.MayAdopt(node); reason != nil {
		c.say("%s is not adopted (%s): %s", node, reason.Code, reason.Message)
	} else {
		c.say("%s is adopted", node)
	}
}

func (c *cluster) heal(call call) {
	node, own := c.reported(call, 0)
	require.Contains(call.t, c.snapshots, node, call.place)
	source := c.snapshots[node]
	switch files := guard.Heals(source, own.Copy, guard.WhichFiles{NB: own.Damage != ""}, c.Witness); {
	case files.NB && files.SB:
		own.Copy, own.Restored, own.HasSnapshot = source, true, true
		c.Reports[node] = own
		c.say("%s takes NB and SB from its snapshot", node)
	case files.NB:
		c.say("%s would take only NB from its snapshot", node)
	case files.SB:
		c.say("%s would take only SB from its snapshot", node)
	default:
		c.say("%s keeps its files", node)
	}
}
