package pcs_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const boundPorts = 30

// bindPorts does what a hypervisor does for its instances, and returns SB's bindings.
func bindPorts(t *testing.T, lab *pcs.Lab) map[string]string {
	lab.Transact(pcs.SB,
		ovsdb.Insert("Encap", "e", ovsdb.Columns{"type": "geneve", "ip": "192.0.2.77"}),
		ovsdb.Insert("Chassis", "c", ovsdb.Columns{"name": "compute", "encaps": ovsdb.Named("e")}),
		ovsdb.Update("Port_Binding", ovsdb.Where{}, ovsdb.Columns{"chassis": ovsdb.Named("c")}))
	rows := map[string]string{}
	for _, row := range lab.Transact(pcs.SB, ovsdb.Select("Port_Binding", "_uuid", "chassis"))[0].Rows {
		rows[row["_uuid"].Text()] = row["chassis"].Text()
	}
	require.NotEmpty(t, rows)
	return rows
}

func awaitBindings(lab *pcs.Lab, want map[string]string, nodes ...*pcs.Node) {
	for _, node := range nodes {
		lab.Await("the bindings on "+node.Name, func() error {
			got, err := node.Rows(pcs.SB, "Port_Binding", "chassis")
			if err == nil && !maps.Equal(want, got) {
				err = fmt.Errorf("it has %d, not the %d", len(got), len(want))
			}
			return err
		})
	}
}

func armBrake(t *testing.T, lab *pcs.Lab) {
	typeSection(t, lab.Nodes[0], "backups.md", "Guard every port")
	awaitArmed(lab)
}

func awaitArmed(lab *pcs.Lab) {
	for _, node := range lab.Nodes {
		lab.Await("the brake on "+node.Name, func() error {
			return expect(`"armed": true`)(node.Try("ovndb-ocf", "brake", "status", "--json"))
		})
	}
}

func awaitHold(lab *pcs.Lab, node *pcs.Node) {
	awaitStatus(lab, node, 2, `^THE BRAKE HOLDS NORTHD.*held: .*instances keep their network.*\n +ovndb-ocf undo`)
}

// assertNorthdIsHeld gives northd time to act on a new switch.
func assertNorthdIsHeld(t *testing.T, lab *pcs.Lab, bindings map[string]string, nodes ...*pcs.Node) {
	t.Helper()
	lab.AddPorts(1)
	time.Sleep(2 * time.Second)
	awaitBindings(lab, bindings, nodes...)
}

func TestHoldOutlastsEveryRestartAndFailoverInABundle(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}}))
	master := lab.Populate(boundPorts)
	bindings := bindPorts(t, lab)
	armBrake(t, lab)

	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	awaitHold(lab, master)
	awaitBindings(lab, bindings, lab.Nodes...)
	assert.Contains(t, master.Run("ovndb-ocf", "metrics"), "\novndb_brake_held 1\n")
	assert.NoError(t, expect("first run ovndb-ocf undo")(master.Try("ovndb-ocf", "brake", "off")))
	assert.NoError(t, expect("first run ovndb-ocf undo")(master.Try("ovndb-ocf", "uninstall", "--yes")))

	t.Log("northd and the sentry are killed")
	master.Signal("KILL", append(master.Pids("ovn-northd"), master.Pids("ovndb-ocf", "sentry")...)...)
	lab.Await("northd and the sentry", func() error {
		if len(master.Pids("ovn-northd")) == 0 || len(master.Pids("ovndb-ocf", "sentry")) == 0 {
			return errors.New("one is missing")
		}
		return nil
	})
	assertNorthdIsHeld(t, lab, bindings, lab.Nodes...)

	t.Log("the master moves to a node whose brake is slower than northd, and then loses power")
	next := lab.Others(master)[0]
	sentry := next.Pids("ovndb-ocf", "sentry")
	next.Signal("STOP", sentry...)
	lab.Move(next)
	master = lab.AwaitMaster()
	assertNorthdIsHeld(t, lab, bindings, master)
	next.Signal("CONT", sentry...)
	assertUneventful(t, lab)
	lab.Await("the followers", func() error { return expect(`(?s)in sync.*in sync.*in sync`)(master.Try("ovndb-ocf", "status")) })
	master.PowerOff()
	survivors := lab.Others(master)
	master = lab.AwaitMaster(survivors...)
	assertNorthdIsHeld(t, lab, bindings, survivors...)
	assert.LessOrEqual(t, strings.Count(lab.AgentLog(), "the brake holds northd"), 1, "northd never had the lock again")

	follower := survivors[0]
	if follower == master {
		follower = survivors[1]
	}
	assert.Contains(t, typeSection(t, follower, "recovering.md", "Undo the last loss"), "The brake is released")
	lab.AwaitPorts(boundPorts+3, survivors...)
	after, err := master.Rows(pcs.SB, "Port_Binding", "chassis")
	require.NoError(t, err)
	assert.Subset(t, after, bindings)
}

func TestHoldOutlastsAChangeOfLeaderAndAReleaseLetsTheDeletionThrough(t *testing.T) {
	lab, trio, _ := raftCloud(t, pcs.Options{})
	bindings := bindPorts(t, lab)
	armBrake(t, lab)
	wipe := func() {
		lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
		awaitHold(lab, trio[0])
		awaitBindings(lab, bindings, trio...)
	}

	wipe()
	for _, node := range trio {
		node.Signal("KILL", node.Pids("ovndb-ocf", "watcher")...)
		node.Run("ovs-appctl", "-t", "/run/ovn/ovnsb_db.ctl", "ovsdb-server/reconnect")
		node.StopMembers()
		node.RunMembers("")
		lab.AwaitCluster(trio...)
	}
	awaitBindings(lab, bindings, trio...)
	assert.Contains(t, trio[1].Run("ovndb-ocf", "undo", "--yes"), "The brake is released")
	lab.AwaitPorts(len(bindings))
	awaitBindings(lab, bindings, trio...)

	wipe()
	typeSection(t, trio[2], "recovering.md", "Let the deletion through")
	lab.AwaitPorts(0)
	assert.Regexp(t, `"on": true(?s:.*)"hold": null`, trio[0].Run("ovndb-ocf", "brake", "status", "--json"))
}

func TestWatchGivesTheShellAgentsClusterUndoAndTheBrake(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Agent: pcs.ShellAgent, Size: 2}))
	master := lab.Populate(boundPorts)
	follower, bindings := lab.Others(master)[0], bindPorts(t, lab)
	for _, node := range lab.Nodes {
		node.Spawn(unitCommand(t, "ovndb-watch.service"))
	}
	armBrake(t, lab)

	lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	awaitHold(lab, follower)
	follower.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "ovsdb-server/compact")
	assert.Contains(t, typeSection(t, follower, "recovering.md", "Find out what happened"), "- Logical_Switch ")
	assert.Contains(t, typeSection(t, follower, "recovering.md", "Undo a smaller deletion"), "31 rows are back")

	lab.AwaitPorts(boundPorts)
	awaitBindings(lab, bindings, lab.Nodes...)
	assertUneventful(t, lab)
}

// unitCommand returns what one of the packaged units runs.
func unitCommand(t *testing.T, unit string) string {
	_, command, _ := strings.Cut(testenv.ReadFile(t, "../../packaging/"+unit), "ExecStart=/usr/bin/")
	command, _, _ = strings.Cut(command, "\n")
	return command
}

func TestRecorderThatIsKilledOrHasNoRoomCostsNoActionAndNoWrite(t *testing.T) {
	const store = "/var/lib/small"
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 2, Parameters: []string{"snapshot_dir=" + store}}))
	for _, node := range lab.Nodes {
		node.Run("sh", "-ec", `mkdir -p "$0"; mount -t tmpfs -o size=100m disk "$0"`, store+"/.journal")
	}
	master := lab.Populate(100)
	writer := lab.StartWriter()
	killSentries := func() {
		for _, node := range lab.Nodes {
			if pids := node.Pids("ovndb-ocf", "sentry"); len(pids) > 0 {
				node.Signal("KILL", pids...)
			}
		}
	}
	recording := func() {
		lab.Await("the recorder", func() error { return expect(`ovndb_journal_recording 1`)(master.Try("ovndb-ocf", "metrics")) })
	}

	recording()
	killSentries()
	writer.AwaitOn(lab.Nodes...)
	recording()
	master.Run("ovs-appctl", "-t", "/run/ovn/ovnnb_db.ctl", "ovsdb-server/compact")
	listed := master.Run("ovndb-ocf", "history", "--only", "Logical_Switch_Port", "--all")
	assert.NotContains(t, listed, "gap")
	assert.Contains(t, listed, "+ Logical_Switch_Port "+writer.Acks()[0].Port+" ")

	for _, node := range lab.Nodes {
		_, err := node.Try("sh", "-c", `cat /dev/zero >"$0"`, store+"/.journal/filler")
		require.ErrorContains(t, err, "No space left")
	}
	awaitStatus(lab, master, 1, "the journal on "+master.Name+" is paused")
	killSentries()
	lab.Move(lab.Others(master)[0])
	writer.AwaitOn(lab.Nodes...)
	assert.Empty(t, writer.Lost())
	assertUneventful(t, lab)
}
