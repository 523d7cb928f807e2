package status

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func raftMetricsOf(log *ovsdb.LogStatus, answers ...raftguard.Answer) string {
	for i := range answers {
		answers[i].Address = netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})
	}
	db := Diagnose(raftguard.PeerStates{DB: "nb", Answers: answers})
	db.Log = log
	return Status{Raft: []Database{db}}.Metrics(time.Unix(5000, 0))
}

func TestRaftMetricsDescribeTheLogAndEachMember(t *testing.T) {
	metrics := raftMetricsOf(&ovsdb.LogStatus{Term: 7, SinceElection: 60000, First: 101, Next: 501, Uncommitted: 3},
		raftguard.Answer{Standing: raftguard.Member, Cluster: "a", Connected: true, Index: 460, Fault: &guard.Reason{Code: guard.Damaged}},
		raftguard.Answer{Standing: raftguard.Member, Cluster: "a", Connected: true, Index: 500, Leader: true},
		raftguard.Answer{Standing: raftguard.Silent})

	for _, sample := range []string{
		`clusters{db="nb"} 1`, `quorum{db="nb"} 1`, `problems{db="nb"} 2`,
		`term{db="nb"} 7`, `election_timestamp_seconds{db="nb"} 4940`,
		`log_entries{db="nb"} 400`, `compaction_index{db="nb"} 100`, `uncommitted_entries{db="nb"} 3`,
		`leader{db="nb",member="192.0.2.1"} 0`, `leader{db="nb",member="192.0.2.2"} 1`,
		`lag_entries{db="nb",member="192.0.2.1"} 40`, `lag_entries{db="nb",member="192.0.2.2"} 0`,
		`member_fault{db="nb",member="192.0.2.1"} 1`, `member_fault{db="nb",member="192.0.2.2"} 0`,
	} {
		assert.Contains(t, metrics, "\novndb_raft_"+sample+"\n")
	}
	assert.NotContains(t, metrics, "192.0.2.3", "nothing is known of a silent node")
}

func TestRaftMetricsInventNoLogAndNoElection(t *testing.T) {
	assert.NotContains(t, raftMetricsOf(nil), "\novndb_raft_term")
	assert.Contains(t, raftMetricsOf(new(ovsdb.LogStatus)), `ovndb_raft_election_timestamp_seconds{db="nb"} 0`+"\n")
}

func TestLagIsMeasuredWithinAMembersOwnCluster(t *testing.T) {
	ahead := raftguard.Answer{Standing: raftguard.Member, Cluster: "a", Index: 9000}
	apart := raftguard.Answer{Standing: raftguard.Member, Cluster: "b", Index: 2}
	metrics := raftMetricsOf(nil, ahead, apart)

	assert.Contains(t, metrics, `ovndb_raft_lag_entries{db="nb",member="192.0.2.2"} 0`+"\n")
}

func TestProvisionalClusterHasNoQuorumForClients(t *testing.T) {
	metrics := raftMetricsOf(nil, raftguard.Answer{Standing: raftguard.Member, Cluster: "a", Connected: true, Provisional: true})

	assert.Contains(t, metrics, `ovndb_raft_quorum{db="nb"} 0`+"\n")
}
