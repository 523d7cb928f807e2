package pcs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const store = pcs.DBDir + "/ovndb-snapshots"

func TestFirstDeploymentWaitsOnlyUntilItsPlaceSaysThatItIsEmpty(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	configure := func(settings string) {
		for _, node := range lab.Nodes {
			node.WriteFile("/etc/ovndb-ocf/backup.conf", []byte(settings), 0o600)
		}
	}
	// The program for SFTP is not installed.
	configure("to = sftp://nobody@127.0.0.1:1/ovn\n")
	lab.Deploy()
	lab.AwaitHeldBack("has not answered", lab.Nodes...)
	assert.NoError(t, expect(`(?s)ovndb-ocf-remote.*ovndb-ocf backup list`)(lab.Nodes[0].Try("ovndb-ocf", "status")))

	configure("to = " + testenv.Dir(t) + "/ovn\n")

	lab.AwaitMaster()
	assertUneventful(t, lab)
}

func TestStatusLeadsToThePeerWhoseJournalIsAllThatIsLeft(t *testing.T) {
	lab := pcs.New(t, prepare(t, pcs.Options{}))
	lab.Populate(50)
	keeper := lab.Nodes[2]
	before, err := keeper.Ports()
	require.NoError(t, err)
	lab.Disable()
	keeper.Remove(pcs.DBDir+"/*.db*", store+"/2*")
	for _, node := range lab.Others(keeper) {
		node.Wipe()
	}
	lab.Enable()
	lab.AwaitHeldBack("(empty)", lab.Nodes...)

	runAdvice(t, lab, lab.Nodes[0], "empty", "status")

	lab.AwaitMaster(keeper)
	lab.AwaitPorts(len(before))
	after, err := lab.Nodes[0].Ports()
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestStatusLeadsWaitingMembersToThePeerThatKeepsACopy(t *testing.T) {
	t.Parallel()
	for name, gone := range map[string]string{"a snapshot": store + "/journal", "a journal": store + "/2*"} {
		t.Run(name, func(t *testing.T) {
			lab, trio, _ := raftCloud(t, pcs.Options{})
			keeper := trio[2]
			before, err := keeper.Ports()
			require.NoError(t, err)
			keeper.Run("ovndb-ocf", "snapshot", "take")
			for _, node := range trio {
				node.StopMembers()
			}
			keeper.Remove(pcs.DBDir+"/*.db*", gone)
			trio[0].Wipe()
			trio[1].Wipe()
			check := watchForEmpty(t, lab)
			for _, node := range trio {
				node.RunMembers("")
			}

			runAdvice(t, lab, trio[0], "empty", "status")

			lab.AwaitCluster(trio...)
			lab.AwaitPorts(len(before), trio...)
			after, err := trio[0].Ports()
			require.NoError(t, err)
			assert.Equal(t, before, after)
			check()
		})
	}
}
