package pcs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestBadLastMasterNeverWipesItsPeers(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})

	for _, fault := range []struct {
		name  string
		cause func(*pcs.Node)
	}{
		{"no files", (*pcs.Node).Wipe},
		{"one bad byte in NB", func(n *pcs.Node) { n.Remove(snapshotDir); n.Damage(pcs.NBFile) }},
		{"garbage for SB", func(n *pcs.Node) { n.Remove(snapshotDir); n.WriteFile(pcs.SBFile, []byte("garbage"), 0o640) }},
	} {
		t.Logf("the last master, %s, restarts with %s", master, fault.name)
		lab.Disable()
		fault.cause(master)
		lab.Enable()

		master = lab.AwaitMaster(lab.Others(master)...)
		lab.AwaitPorts(cloudSize)
	}
	assertUneventful(t, lab)
}

func TestPowerCutWithTheMastersDiskLost(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})

	for _, node := range lab.Nodes {
		node.PowerOff()
	}
	master.Wipe()
	lab.Boot(lab.Nodes...)

	lab.AwaitMaster(lab.Others(master)...)
	lab.AwaitPorts(cloudSize)
}

func TestBlankClusterWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]pcs.Agent{"after this agent": "", "after the shell agent": pcs.ShellAgent} {
		t.Run(name, func(t *testing.T) {
			lab, _ := cloud(t, pcs.Options{Agent: before})
			lab.Disable()
			for _, node := range lab.Nodes {
				node.Wipe()
				node.Remove("/var/log/ovn/*")
				node.Install(lab.Ours)
			}
			lab.Enable()

			lab.AwaitHeldBack("refused: NB is empty", lab.Nodes...)
			assert.Contains(t, lab.Pcs("status --full"), "NB is empty")
			for _, node := range lab.Nodes {
				assert.NoFileExists(t, node.Path("/var/log/ovn/ovn-northd.log"), "northd ran on %s", node)
			}

			chosen := lab.Nodes[1]
			out, err := lab.Nodes[0].TryWith(strings.NewReader("no\n"), "ovndb-ocf", "accept", chosen.Name)
			require.Error(t, err)
			assert.Contains(t, out, "every instance will lose its network")
			lab.AwaitHeldBack("refused", lab.Nodes...)

			_, err = lab.Nodes[0].TryWith(strings.NewReader("yes\n"), "ovndb-ocf", "accept", chosen.Name)
			require.NoError(t, err)
			lab.AwaitMaster(chosen)
			grow(lab, new(0))

			t.Log("the acceptance is used up")
			lab.Disable()
			for _, node := range lab.Nodes {
				node.Wipe()
			}
			lab.Enable()
			lab.AwaitHeldBack("refused: NB is empty", lab.Nodes...)
			assertUneventful(t, lab)
		})
	}
}

func TestNodeThatMissedWritesIsNotPromoted(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	stale := lab.Others(master)[0]
	current := lab.Others(stale)

	lab.Standby(stale)
	lab.AddPorts(500)
	lab.Standby(current...)
	lab.Unstandby(stale)

	lab.AwaitHeldBack("(behind)", stale)

	t.Log("not even an operator's move gets it past the guard")
	lab.Run("crm_resource", "--move", "--promoted", "-r", lab.Parent(), "-N", stale.Name)
	lab.AwaitHeldBack("(behind)", stale)
	lab.Run("crm_resource", "--clear", "-r", lab.Parent())

	t.Log("nor does a forged score: promote is the gate")
	lab.Run("attrd_updater", "-N", stale.Name, "-n", "master-"+pcs.Resource, "-U", "10")
	lab.AwaitLog("not promoting " + stale.Name + ": it missed writes")
	lab.AwaitHeldBack("(behind)", stale)
	assert.Contains(t, lab.Pcs("status"), "not promoting "+stale.Name)

	lab.Unstandby(current...)
	lab.AwaitMaster(current...)
	lab.AwaitPorts(cloudSize + 500)
}

func TestHalfEmptyAndForeignCopiesAreRefused(t *testing.T) {
	lab, master := cloud(t, pcs.Options{})
	others := lab.Others(master)
	lab.Disable()
	lab.Standby(others...)
	nb, sb := master.ReadFile(pcs.NBFile), master.ReadFile(pcs.SBFile)
	recreate := func(file, schema string) {
		master.Remove(file)
		master.Run("ovsdb-tool", "create", file, "/usr/share/ovn/"+schema)
	}

	for _, fault := range []struct {
		reason string
		cause  func()
	}{
		{"refused: NB is empty", func() { recreate(pcs.NBFile, "ovn-nb.ovsschema") }},
		{"refused: SB is empty", func() { recreate(pcs.SBFile, "ovn-sb.ovsschema") }},
		{"(foreign)", func() {
			recreate(pcs.NBFile, "ovn-nb.ovsschema")
			master.Run("ovsdb-tool", "transact", pcs.NBFile, `["OVN_Northbound",
				{"op":"insert","table":"NB_Global","row":{}}, {"op":"insert","table":"Logical_Switch","row":{"name":"elsewhere"}}]`)
		}},
	} {
		lab.Disable()
		master.Wipe()
		master.WriteFile(pcs.NBFile, nb, 0o640)
		master.WriteFile(pcs.SBFile, sb, 0o640)
		fault.cause()
		lab.Enable()
		lab.AwaitHeldBack(fault.reason, master)
	}

	t.Log("the foreign copy is saved before the real master overwrites it")
	lab.Unstandby(others...)
	lab.AwaitMaster(others...)
	lab.AwaitPorts(cloudSize)
	assert.Contains(t, master.Run("sh", "-c", "zcat "+snapshotDir+"/*-overwrite/ovnnb_db.db.gz"), "elsewhere")
	assertUneventful(t, lab)
}

func TestAcceptedEmptySBIsFilledBeforeAnyoneReadsIt(t *testing.T) {
	lab, master := cloud(t, pcs.Options{Size: 1})
	lab.Disable()
	lab.Pcs("resource update %s manage_northd=no", pcs.Resource)
	master.Remove(pcs.SBFile, snapshotDir)
	lab.Enable()
	lab.AwaitHeldBack("SB is empty", master)

	lab.Run("ovndb-ocf", "accept", "N1", "--yes")

	assert.Len(t, lab.Transact(pcs.SB, selectAll("Port_Binding"))[0].Rows, cloudSize, "the first client's view")
	lab.AwaitMaster(master)
	assert.Empty(t, master.Pids("ovn-northd"), "the northd that has filled it")
}

func TestUnreadableFileIsReportedAndLeftAlone(t *testing.T) {
	lab, master := cloud(t, pcs.Options{Size: 2})
	victim := lab.Others(master)[0]
	lab.Standby(victim)
	// Root reads any file, but not a directory.
	victim.Remove(pcs.NBFile)
	require.NoError(t, os.Mkdir(victim.Path(pcs.NBFile), 0o755))
	lab.Unstandby(victim)
	lab.AwaitLog("NB cannot be read")

	lab.Standby(master)
	lab.AwaitHeldBack("NB cannot be read", victim)
	out, err := victim.Try("ovndb-ocf", "accept", victim.Name, "--yes")
	require.Error(t, err)
	assert.Contains(t, out, "NB cannot be read")
	assert.DirExists(t, victim.Path(pcs.NBFile))
}
