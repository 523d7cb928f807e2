package pcs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// daemons leaves out a standby northd, which the shell agent does not have.
func daemons(lab *pcs.Lab) (pids [][]string) {
	for _, node := range lab.Nodes {
		pids = append(pids, node.Pids("ovsdb-server"), node.Pids("ovn-northd", "--pidfile=/var/run/ovn/ovn-northd.pid"))
	}
	return pids
}

func TestSwappingTheAgentRestartsNothingAndCanBeUndone(t *testing.T) {
	lab, master := cloud(t, pcs.Options{Agent: pcs.ShellAgent})
	ports, before := cloudSize, daemons(lab)
	assert.NotEmpty(t, before[2*master.Number-1], "the master's northd")

	for _, node := range lab.Nodes {
		node.Install(lab.Ours)
	}
	lab.AwaitLog(master.Name + ": INFO: recording the running master")
	for _, follower := range lab.Others(master) {
		lab.AwaitLog(follower.Name + ": INFO: following " + master.Name)
	}
	grow(lab, &ports)
	assert.Equal(t, before, daemons(lab))

	t.Log("a switchover on the shell agent's daemons, then a restart onto ours")
	lab.Move(lab.Others(master)[0])
	grow(lab, &ports)
	lab.Disable()
	lab.Enable()
	master = lab.AwaitMaster()
	grow(lab, &ports)

	t.Log("back to the shell agent, under our daemons")
	before = daemons(lab)
	for _, node := range lab.Nodes {
		node.Install(pcs.ShellAgent)
		lab.AwaitLog(node.Name + ": INFO: the shell agent is back")
	}
	lab.Move(lab.Others(master)[0])
	grow(lab, &ports)
	for i, node := range lab.Nodes {
		assert.Equal(t, before[2*i], node.Pids("ovsdb-server"))
	}
	lab.Disable()
	lab.Enable()
	lab.AwaitMaster()
	grow(lab, &ports)

	t.Log("and forward again, by a cold start that finds an outdated witness")
	lab.Disable()
	for _, node := range lab.Nodes {
		node.Install(lab.Ours)
	}
	lab.Enable()
	lab.AwaitMaster()
	grow(lab, &ports)
	assertUneventful(t, lab)
}

func TestMixedClusterFailsOverBothWays(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	shell, guarded := lab.Nodes[0], lab.Nodes[1:]
	shell.Install(pcs.ShellAgent)
	lab.Deploy()
	lab.AwaitMaster(shell)
	for _, node := range guarded {
		lab.AwaitLog(node.Name + ": WARNING: refused: NB is empty")
	}
	ports := cloudSize
	lab.AddPorts(ports)
	lab.AwaitPorts(ports)

	t.Log("planned, both ways")
	lab.Move(guarded[0])
	grow(lab, &ports)
	lab.Move(shell)
	grow(lab, &ports)

	t.Log("the shell agent's node loses power")
	shell.PowerOff()
	master := lab.AwaitMaster(guarded...)
	lab.Boot(shell)
	grow(lab, &ports)

	t.Log("ours loses power")
	other := lab.Others(shell, master)[0]
	lab.Standby(other)
	master.PowerOff()
	lab.AwaitMaster(shell)
	lab.Boot(master)
	lab.Unstandby(other)
	grow(lab, &ports)
	assert.Empty(t, lab.Status().Failures)
}

func TestEmptyShellMasterDoesNotWipeOurFollowers(t *testing.T) {
	lab, master := cloud(t, pcs.Options{Agent: pcs.ShellAgent})
	followers := lab.Others(master)
	lab.Disable()
	lab.Standby(followers...)
	master.Wipe()
	lab.Enable()
	lab.AwaitMaster(master)
	for _, follower := range followers {
		follower.Install(lab.Ours)
	}
	lab.Unstandby(followers...)

	for _, follower := range followers {
		lab.AwaitLog(follower.Name + ": WARNING: not following " + master.Name + ": NB on " + master.Name + " is empty")
	}
	lab.AwaitPorts(cloudSize, followers...)

	t.Log("once it runs this agent too, the empty master steps down")
	master.Install(lab.Ours)
	lab.AwaitMaster(followers...)
	lab.AwaitPorts(cloudSize)
}

func TestEachWayToReachTheMasterPassesAFailover(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]pcs.Options{
		"TLS": {TLS: true}, "IPv6": {IPv6: true}, "load balancer": {LoadBalancer: true},
		"VIP first":                           {VIPFirst: true},
		"VIP first, and used for replication": {VIPFirst: true, Parameters: []string{"replication_address=master_ip"}},
	} {
		t.Run(name, func(t *testing.T) {
			lab, master := cloud(t, options)
			ports := cloudSize

			next := lab.Others(master)[0]
			lab.Move(next)
			grow(lab, &ports)

			next.PowerOff()
			master = lab.AwaitMaster(lab.Others(next)...)
			lab.Boot(next)
			grow(lab, &ports)

			for _, follower := range lab.Others(master) {
				assert.NotContains(t, follower.Run("ss", "-Hltn"), ":664", "only the master listens")
			}
			assert.NotContains(t, lab.AgentLog(), "a server is active although")
			assert.Empty(t, lab.Status().Failures)
		})
	}
}

func TestOCFTesterPasses(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 1}))

	out := lab.Run("ocf-tester", "-n", "trial", "-o", "master_ip=192.0.2.1", "-o", "manage_northd=yes", pcs.AgentPath)

	assert.Contains(t, out, "passed all tests")
	assert.Contains(t, lab.Pcs("resource describe ocf:ovn:ovndb-servers"), "listen_on_master_ip_only")
}

func TestMissingNotifyStopsTheResourceWithAReason(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{Size: 1}))

	lab.Pcs("resource create %s ocf:ovn:ovndb-servers master_ip=192.0.2.1 promotable", pcs.Resource)

	lab.AwaitLog("notify=true is missing")
	lab.AwaitStopped(lab.Nodes...)
	assert.Contains(t, lab.Pcs("status"), "notify=true is missing")
	assert.Empty(t, lab.Fenced())
	assert.NoFileExists(t, lab.Nodes[0].Path(pcs.NBFile))
}
