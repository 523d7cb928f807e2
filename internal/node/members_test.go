package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// createCluster goes by the file's name, which is all that a search for members does.
func (h testHost) createCluster(db ovn.DB) {
	testenv.Run(h.t, "ovsdb-tool", "create-cluster", h.file(db), testenv.NBSchema, "unix:"+h.dir+"/raft")
}

func TestOneMembersFileMakesItsPairRaft(t *testing.T) {
	standalone, main, interconnect := newTestHost(t), newTestHost(t), newTestHost(t)

	standalone.writeCloud(1)
	main.createCluster(ovn.NB)
	interconnect.createCluster(ovn.ICNB)

	assert.Empty(t, standalone.Members().DBs())
	assert.False(t, standalone.RunsRaft())
	assert.Equal(t, []ovn.DB{ovn.NB, ovn.SB}, main.Members().DBs())
	assert.Equal(t, ovn.NB, main.Pair())
	assert.Equal(t, []ovn.DB{ovn.ICNB, ovn.ICNB.Other()}, interconnect.Members().DBs())
	assert.Equal(t, ovn.ICNB, interconnect.Pair(), "it has nothing else")
	assert.Equal(t, interconnect.file(ovn.ICNB), interconnect.Copy().Paths()[ovn.NB])
}

func TestResourcesModeDecidesWhateverTheFilesAre(t *testing.T) {
	activeBackup, inRaft := newTestHost(t), newTestHost(t)
	activeBackup.Resource.ID, inRaft.Resource.ID = "ovndb", "ovndb"

	activeBackup.createCluster(ovn.NB)
	inRaft.Config.Raft = new(parameters.RaftConfig)

	assert.False(t, activeBackup.RunsRaft())
	assert.True(t, inRaft.RunsRaft())
}

func TestContainersHostKeepsItsOwnPathsWhateverTheOptionsSay(t *testing.T) {
	h := newTestHost(t)
	configure := func(config *raft.Config, _ string) error {
		config.File, config.Client.Port = "/in/the/container.db", 7000
		return nil
	}

	for where, file := range map[string]string{"host": h.file(ovn.NB), "container": "/in/the/container.db"} {
		members := findMembers(h.Replica().layout, where == "host", snapshot.Retention{})
		nodes, err := members.Nodes(t.Context(), []ovn.DB{ovn.NB}, configure)

		require.NoError(t, err)
		assert.Equal(t, file, nodes[0].File)
		assert.EqualValues(t, 7000, nodes[0].Client.Port)
	}
}
