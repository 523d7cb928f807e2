package status

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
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
