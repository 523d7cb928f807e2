package member

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// markedDisk has a mark for each cluster whose ID begins with "provisional".
type markedDisk struct{ Disk }

func (markedDisk) ProvisionalMark(cluster guard.ClusterID) (raftguard.Answer, bool) {
	return raftguard.Answer{}, strings.HasPrefix(string(cluster), "provisional")
}

func TestOnlyARealClustersSnapshotRulesOutAProvisionalFile(t *testing.T) {
	for name, c := range map[string]struct {
		file, snapshot guard.ClusterID
		members        map[string]string
		isRuledOut     bool
	}{
		"a real cluster":           {"provisional", "real", nil, true},
		"one that was given up":    {"provisional", "provisional too", nil, false},
		"a peer counts on it":      {"provisional", "real", map[string]string{"a": "", "b": ""}, false},
		"the file's is a real one": {"recovered", "real", nil, false},
	} {
		runner := Runner{DB: ovn.NB, Disk: markedDisk{}}
		snapshots := []snapshot.Snapshot{{Manifest: snapshot.Manifest{NB: &snapshot.File{Cluster: c.snapshot}}}}
		file := File{Log: raftguard.Log{Cluster: c.file}, Membership: &ovsdb.Membership{Servers: c.members}}

		assert.Equal(t, c.isRuledOut, runner.predatesRealCluster(file, snapshots), name)
	}
}
