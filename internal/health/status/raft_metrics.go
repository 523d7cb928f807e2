package status

import (
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func (s Status) raftMetrics(e *exposition, now time.Time) {
	for _, metric := range []struct {
		name, help string
		value      func(Database) int64
	}{
		{"raft_clusters", "The number of clusters that answer. More than 1 is a split.", func(db Database) int64 {
			return int64(len(raftguard.ClustersIn(db.Peers)))
		}},
		{"raft_quorum", "Whether the true cluster takes writes.", func(db Database) int64 {
			stopsWrites := func(p guard.Problem) bool { return p.Code == raftguard.NoQuorum || p.Code == raftguard.Provisional }
			return bit(!slices.ContainsFunc(db.Problems, stopsWrites))
		}},
		{"raft_problems", "The number of problems that raft status names.", func(db Database) int64 { return int64(len(db.Problems)) }},
	} {
		sample := e.gauge(metric.name, metric.help, "db")
		for _, db := range s.Raft {
			sample(metric.value(db), db.DB)
		}
	}
	for _, metric := range []struct {
		name, help string
		value      func(ovsdb.LogStatus) int64
	}{
		{"raft_term", "This member's term, which every election raises.", func(l ovsdb.LogStatus) int64 { return l.Term }},
		{"raft_election_timestamp_seconds", "When this member last called an election, or 0.", func(l ovsdb.LogStatus) int64 {
			return min(l.SinceElection, 1) * now.Add(-time.Duration(l.SinceElection)*time.Millisecond).Unix()
		}},
		{"raft_log_entries", "The length of this member's log since its last compaction.", func(l ovsdb.LogStatus) int64 {
			return l.Next - l.First
		}},
		{"raft_compaction_index", "The last entry that this member has compacted. It rises with each compaction.",
			func(l ovsdb.LogStatus) int64 { return l.First - 1 }},
		{"raft_uncommitted_entries", "The entries that this member has, and does not know to be committed.",
			func(l ovsdb.LogStatus) int64 { return l.Uncommitted }},
	} {
		sample := e.gauge(metric.name, metric.help, "db")
		for _, db := range s.Raft {
			if db.Log != nil {
				sample(metric.value(*db.Log), db.DB)
			}
		}
	}
	s.memberMetric(e, "raft_leader", "Whether a member is the leader.",
		func(_ raftguard.Cluster, member raftguard.Answer) int64 { return bit(member.Leader) })
	s.memberMetric(e, "raft_lag_entries", "How many entries a member trails its cluster by.",
		func(cluster raftguard.Cluster, member raftguard.Answer) int64 { return int64(cluster.Lag(member)) })
	s.memberMetric(e, "raft_member_fault", "Whether a member's file, disk, rows, credentials or schema have a fault.",
		func(_ raftguard.Cluster, member raftguard.Answer) int64 { return bit(member.Fault != nil) })
}

func (s Status) memberMetric(e *exposition, name, help string, value func(raftguard.Cluster, raftguard.Answer) int64) {
	sample := e.gauge(name, help, "db", "member")
	for _, db := range s.Raft {
		for _, cluster := range raftguard.ClustersIn(db.Peers) {
			for _, member := range cluster {
				sample(value(cluster, member), db.DB, member.Address.String())
			}
		}
	}
}
