package pcs_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// awaitLostWrites waits until status on some nodes names a loss of that many rows, and returns the snapshot that has them.
func awaitLostWrites(lab *pcs.Lab, rows string, keeper *pcs.Node, nodes ...*pcs.Node) (snapshot string) {
	pattern := `(?m)^lost-writes: acknowledged writes to ` + rows + ` rows were lost; ` + keeper.Name + ` keeps them in (\S+),`
	named := regexp.MustCompile(pattern)
	for _, node := range nodes {
		lab.Await("status on "+node.Name+" to name the loss", func() error {
			out, _ := node.Try("ovndb-ocf", "status")
			if match := named.FindStringSubmatch(out); match != nil {
				snapshot = match[1]
			}
			return expect(named.String())(out, nil)
		})
	}
	return snapshot
}

func TestWritesOfAMasterInMaintenanceAreNeitherPassedOverNorForgotten(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Parameters: []string{"snapshot_max_count=1"}}))
	master, ports := lab.Populate(smallCloud), smallCloud
	followers := lab.Others(master)
	lab.Transact(pcs.NB, ovsdb.Insert("Logical_Router", "r", ovsdb.Columns{"name": "doomed"}))
	grow(lab, &ports)

	lab.Pcs("property set maintenance-mode=true")
	for _, follower := range followers {
		follower.Shutdown()
		lab.Boot(follower)
	}
	lab.AddPorts(100)
	master.Run("ovn-nbctl", "lr-del", "doomed", "--", "pg-add", "all")
	master.Run("ovn-nbctl", "acl-add", "all", "to-lport", "2000", "ip", "drop")
	master.Run("ovn-nbctl", "set-ssl", "/key", "/cert", "/ca")
	lab.AwaitWitness("the floor to rise", func(w guard.Witness) bool { return w.Counts.Ports == ports+100 })
	master.PowerOff()
	lab.Pcs("property set maintenance-mode=false")
	lab.AwaitHeldBack("(behind)", followers...)

	followers[0].Run("ovndb-ocf", "accept", followers[0].Name, "--yes")
	lab.AwaitMaster(followers[0])
	grow(lab, &ports, followers...)
	lab.Boot(master)

	t.Log("100 ports, their switch, the router, the group and its ACL are the users' rows")
	snapshot := awaitLostWrites(lab, "104", master, lab.Nodes...)
	assert.Contains(t, string(master.ReadFile(snapshot+"/lost-rows.json")), "doomed")
	assert.NoError(t, expect(`(?m)^ovndb_lost_rows\{.*\} 104$`)(followers[1].Try("ovndb-ocf", "metrics")))
	lab.AwaitPorts(ports)
	takeSnapshots := func() {
		for range 2 {
			master.Run("ovndb-ocf", "snapshot", "take")
		}
	}
	takeSnapshots()
	require.DirExists(t, master.Path(snapshot))

	t.Log("the others know of it while its keeper is down, and after a switchover")
	lab.AwaitWitness("the master to hear of it", func(w guard.Witness) bool { return len(w.PossibleLoss) == 0 })
	lab.Standby(master, followers[0])
	lab.AwaitMaster(followers[1])
	awaitLostWrites(lab, "104", master, followers[1])
	assert.NoError(t, expect(`no open loss has the ID "0"`)(followers[0].Try("ovndb-ocf", "accept", "--loss", "0", "--yes")))
	assert.NoError(t, expect(master.Name+` keeps the writes .* run this there`)(followers[1].Try("ovndb-ocf", "undo", "--yes")))

	lab.Unstandby(master, followers[0])
	runAdvice(t, lab, followers[0], "lost-writes", "status")
	lab.AwaitPorts(ports + 100)
	assert.NotContains(t, followers[1].Run("ovn-nbctl", "lr-list"), "doomed")
	assert.Contains(t, followers[1].Run("ovn-nbctl", "acl-list", "all"), "drop")
	awaitHealthyOn(lab, lab.Nodes...)
	lab.Move(master) // a follower takes up to five minutes to report again
	lab.Await("the snapshot to be left to the retention", func() error {
		return expect(`"dismissed":true`)(string(master.ReadFile(snapshot+"/lost.json")), nil)
	})
	takeSnapshots()
	assert.NoDirExists(t, master.Path(snapshot))
}

func TestCIBThatIsPutBackCostsNoWriteInSilence(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	master, ports := lab.Populate(smallCloud), smallCloud
	stale := lab.Others(master)[0]
	others := lab.Others(stale)
	// The stale node stops before the others go on, so nothing on its own disk tells of what follows.
	promoteStale := func() {
		lab.Standby(stale)
		saved := lab.Witness()
		lab.Move(lab.Others(stale, lab.AwaitMaster())[0])
		lab.AddPorts(100)
		ports += 100
		lab.AwaitPorts(ports, others...)
		lab.Standby(others...)
		lab.Run("crm_attribute", "-n", "ovndb-witness", "-v", saved.Encode())
		lab.Run("crm_attribute", "-n", "OVN_REPL_INFO", "-v", string(saved.Master))
		lab.Unstandby(stale)
		lab.AwaitMaster(stale)
	}

	t.Log("a stale master that has taken no write gives way")
	promoteStale()
	lab.Unstandby(others...)
	lab.AwaitMaster(others...)
	lab.AwaitPorts(ports)
	awaitHealthyOn(lab, stale)

	t.Log("one that has goes on, and the others keep what it lacks")
	promoteStale()
	ports -= 100
	grow(lab, &ports, stale)
	lab.Unstandby(others[0])
	awaitLostWrites(lab, "101", others[0], stale, others[0])
	grow(lab, &ports, stale, others[0])
	id := regexp.MustCompile(`(?m)^(\w{8}) +open`).FindStringSubmatch(stale.Run("ovndb-ocf", "losses"))[1]
	assert.Contains(t, stale.Run("ovndb-ocf", "accept", "--loss", id, "--yes"), "Dismissed")
	assert.Equal(t, stale, lab.AwaitMaster())
	assertUneventful(t, lab)
}
