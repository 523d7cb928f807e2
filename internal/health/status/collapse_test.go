package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

func TestFollowerThatIsHalfwayThroughAResyncShowsNoCollapse(t *testing.T) {
	full := *healthy().Own
	for name, c := range map[string]struct {
		node       guard.Node
		own        guard.Copy
		master     *guard.Copy
		isCollapse bool
	}{
		"the master does not answer":        {node: awkward},
		"the master has its networks":       {node: awkward, master: &full},
		"the master is empty too":           {node: awkward, master: &guard.Copy{}, isCollapse: true},
		"the follower has synced to a wipe": {node: awkward, own: guard.Copy{Head: full.Head}, isCollapse: true},
		"the node is the master":            {node: "n1", isCollapse: true},
	} {
		for evidence, add := range map[string]func(*Evidence){
			"log": func(e *Evidence) { e.Loss = &history.Loss{Time: e.Now} },
			"snapshot": func(e *Evidence) {
				e.Snapshots = []snapshot.Snapshot{{Manifest: snapshot.Manifest{Taken: e.Now, Copy: full}}}
			},
		} {
			e := healthy()
			e.Node, e.Own, e.Master = c.node, &c.own, c.master
			add(&e)

			assert.Equal(t, c.isCollapse, e.Judge().has(Collapse), "%s, by the %s", name, evidence)
		}
	}
}

func TestUndoIsAdvisedOnlyOnceAServerTakesWrites(t *testing.T) {
	noQuorum := guard.Problem{Code: raftguard.NoQuorum, Command: "ovndb-ocf raft recover"}
	interconnectLacksQuorum := []Database{{DB: "nb", hasLeader: true}, {DB: ovn.ICNB.Short(), Problems: []guard.Problem{noQuorum}}}
	for name, c := range map[string]struct {
		change  func(*Evidence)
		command string
	}{
		"a master": {func(*Evidence) {}, "ovndb-ocf undo 1a"},
		"no master": {
			func(e *Evidence) { e.View.Hosts["n1"], e.View.Disabled = pacemaker.Host{}, true },
			"pcs resource enable db-clone",
		},
		"no quorum": {
			func(e *Evidence) { e.Raft = []Database{{DB: "nb", Problems: []guard.Problem{noQuorum}}} },
			noQuorum.Command,
		},
		"NB alone has quorum": {func(e *Evidence) { e.Raft = interconnectLacksQuorum }, "ovndb-ocf undo 1a"},
	} {
		e, wipe := healthy(), history.Recorded{State: history.IsOpen}
		wipe.ID, wipe.Kind, wipe.IsCertain = "1a", history.Wipe, true
		e.Losses = []history.Recorded{wipe}
		c.change(&e)

		got := e.Judge()

		assert.Equal(t, c.command, got.Command, name)
		assert.True(t, got.has(Collapse), name)
	}
}

func TestMemberThatIsStillJoiningShowsNoCollapse(t *testing.T) {
	full := *healthy().Own
	leaderWith := func(counts guard.Counts) []raftguard.Answer {
		return []raftguard.Answer{{Leader: true, Counts: counts}}
	}
	for name, c := range map[string]struct {
		own        guard.Copy
		wipedAt    int64
		peers      []raftguard.Answer
		isCollapse bool
	}{
		"it has no row, and no leader answers": {},
		"it has no row, and the leader has":    {peers: leaderWith(full.Counts)},
		"it has the log's first entries":       {own: guard.Copy{Head: full.Head}, peers: leaderWith(full.Counts)},
		"the leader is empty too":              {own: guard.Copy{Head: full.Head}, peers: leaderWith(guard.Counts{}), isCollapse: true},
		"the leader of a new cluster is empty": {peers: leaderWith(guard.Counts{}), isCollapse: true},
		"its log has deleted every row":        {wipedAt: 1, isCollapse: true},
	} {
		e := healthy()
		e.Own, e.Files[ovn.NB].WipedAt, e.Raft = &c.own, c.wipedAt, []Database{{DB: "nb", Peers: c.peers}}
		e.Snapshots = []snapshot.Snapshot{{Manifest: snapshot.Manifest{Taken: e.Now, Copy: full}}}

		assert.Equal(t, c.isCollapse, e.Judge().has(Collapse), name)
	}
}
