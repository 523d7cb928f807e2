package pcs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// awaitStatus waits until a node's status has a pattern and exits with a code.
func awaitStatus(lab *pcs.Lab, node *pcs.Node, code int, pattern string) {
	lab.Await("the status on "+node.Name, func() error {
		return expect(fmt.Sprintf(`(?s)%s.*\nexit %d\n$`, pattern, code))(node.Try("sh", "-c", "ovndb-ocf status; echo exit $?"))
	})
}

// scribble overwrites 4 kB in the middle of a file, in place.
func scribble(node *pcs.Node, path string) {
	node.Run("sh", "-c", `dd if=/dev/urandom of="$0" bs=4096 count=1 conv=notrunc oflag=seek_bytes seek=$(($(stat -c %s "$0") / 2))`, path)
}

func TestHealthyIsTrue(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	followers, ports := lab.Others(master), cloudSize
	awaitStatus(lab, master, 0, "healthy")

	t.Log("a long token is no fault, and the manual shortens it")
	lab.SetToken(10 * time.Second)
	awaitStatus(lab, master, 0, "Tuning: .*waits 22 s.*healthy")
	steps := commandsUnder(t, "failover.md", "Shorten Corosync's token")
	typeOn(t, steps[0], lab.Nodes...)
	typeOn(t, steps[1], master)
	assert.NotContains(t, typeOn(t, steps[2], master), "Tuning")

	t.Log("files that are damaged under their servers are kept, and written again")
	damaged := time.Now()
	scribble(master, pcs.NBFile)
	scribble(followers[0], pcs.SBFile)
	for _, node := range []*pcs.Node{master, followers[0]} {
		lab.Await("the event", func() error {
			return expect(`damage +the file of .B is damaged: .*wrote a sound one`)(node.Try("ovndb-ocf", "events"))
		})
		t.Logf("%s had mended its file after %v", node, time.Since(damaged).Round(time.Second))
		node.Run("ovndb-ocf", "check", "--nb", pcs.NBFile, "--sb", pcs.SBFile)
		assert.Regexp(t, `ovndb_event_timestamp_seconds\{kind="damage"\} [1-9]`, node.Run("ovndb-ocf", "metrics"))
	}

	t.Log("maintenance is not healthy, whatever the last reports said")
	lab.Pcs("property set maintenance-mode=true")
	lab.AwaitIdle("maintenance", func(pcs.Status) error { return nil })
	for _, node := range followers {
		node.Signal("TERM", node.Pids("ovsdb-server")...)
	}
	grow(lab, &ports, master)
	awaitStatus(lab, master, 1, "out of sync.*out of sync.*nothing is monitored")
	awaitStatus(lab, followers[0], 1, "nothing is monitored")
	runAdvice(t, lab, master, "unmonitored", "status")
	grow(lab, &ports)
	awaitStatus(lab, master, 0, "healthy")

	t.Log("no stamp that a client writes stops a promotion")
	for _, stamp := range []string{"1.2147483647", "2147483647.1"} {
		follower := lab.Others(master)[0]
		lab.Transact(pcs.NB, ovsdb.SetKey("NB_Global", ovsdb.Where{}, "external_ids", "ovndb-ocf:stamp", stamp))
		lab.Standby(follower)
		grow(lab, &ports, lab.Others(follower)...)
		lab.Standby(master)
		next := lab.AwaitMaster(lab.Others(master, follower)...)
		lab.Unstandby(master, follower)
		grow(lab, &ports)
		master = next
	}
	awaitStatus(lab, master, 0, "healthy")
	assert.NotContains(t, lab.AgentLog(), "possible loss")
}

func TestFullDiskMovesTheMasterAndLosesNothing(t *testing.T) {
	// As in TripleO, the agent's own state is on that disk too.
	lab, master := bundledCloud(t, pcs.Bundle{Image: pcs.Image1, OnHost: true}, func(lab *pcs.Lab) {
		for _, node := range lab.Nodes {
			node.Run("mount", "-t", "tmpfs", "-o", "size=200m", "disk", pcs.DBDir)
		}
	})
	followers, filler := lab.Others(master), pcs.DBDir+"/filler"
	writer := slowWriter(lab)
	master.Run("sh", "-c", `fallocate -l $(($(df -k --output=avail "${0%/*}" | tail -n 1) - 10000))k "$0"`, filler)
	awaitStatus(lab, followers[0], 1, "the disk on "+master.Name+" is nearly full")
	writer.AwaitOn(lab.Nodes...)

	_, err := master.Try("sh", "-c", `cat /dev/zero >>"$0"`, filler)
	require.ErrorContains(t, err, "No space left")
	next := lab.AwaitMaster(followers...)

	writer.AwaitOn(followers...)
	for _, node := range lab.Nodes {
		awaitStatus(lab, node, 1, "disk full on "+master.Name)
	}
	assert.Contains(t, next.Run("ovndb-ocf", "metrics"), fmt.Sprintf("ovndb_disk_full{node=%q} 1", master))
	runAdvice(t, lab, next, "disk-full", "status")
	master.Run("rm", filler)
	writer.AwaitOn(lab.Nodes...)
	assert.NotContains(t, lab.AgentLog(), "possible loss")
	assertNothingLost(t, lab, writer)
}

func TestManualBringsBackWhatAClientDeleted(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 2}))
	lab.Deploy()
	master := lab.AwaitMaster()
	follower := lab.Others(master)[0]
	operations := pcs.Tenants(0, 40, 5)
	for i := range 24 {
		acl := fmt.Sprint("rule", i)
		operations = append(operations,
			ovsdb.Insert("ACL", acl, ovsdb.Columns{"direction": "to-lport", "priority": 1002, "match": "ip4", "action": "allow"}),
			ovsdb.Insert("Port_Group", "g"+acl, ovsdb.Columns{"name": "g" + acl, "acls": ovsdb.Named(acl)}))
	}
	lab.Transact(pcs.NB, operations...)
	awaitStatus(lab, follower, 0, "200 ports, 64 ACLs, 24 port groups.*healthy")
	before, err := master.Rows(pcs.NB, "ACL", "match")
	require.NoError(t, err)

	lab.Transact(pcs.NB, ovsdb.Delete("Port_Group", ovsdb.Where{}))
	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))

	awaitStatus(lab, master, 2, follower.Name+` +unpromoted +\S+ +0\* +0\* .*0 switches, 8 routers, 0 ports, 0 ACLs.*ovndb-ocf undo`)
	awaitStatus(lab, follower, 2, "collapse: .*ovndb-ocf undo")
	master.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "ovsdb-server/compact")
	typeSection(t, follower, "recovering.md", "Undo the last loss")

	for _, node := range lab.Nodes {
		awaitStatus(lab, node, 0, "200 ports, 64 ACLs, 24 port groups.*healthy")
		after, err := node.Rows(pcs.NB, "ACL", "match")
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
	assertUneventful(t, lab)
}
