package raft

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// KeepsGlobalRow chooses the columns that LogOf needs.
func (c Config) KeepsGlobalRow(table, _ string) bool { return table == c.DB.Global() }

// LogIn describes the entries of a member's file. The result has nothing Noted.
func LogIn(m *ovsdb.Membership) raftguard.Log {
	if m == nil {
		return raftguard.Log{}
	}
	log := raftguard.Log{
		Cluster: guard.ClusterID(m.Cluster), Server: m.Server, Start: m.Start, StartTerm: m.StartTerm, Last: m.Index,
		Committed: m.Committed, Received: m.Received, LastID: m.LastID, IsAlone: len(m.Servers) == 1,
	}
	for _, t := range m.Terms {
		term := raftguard.NewTerm(log.Cluster, t.Number, t.First, t.FirstID)
		term.FirstData = t.FirstData
		log.Terms = append(log.Terms, term)
	}
	return log
}

// LogOf needs a file that was read with its global row.
func LogOf(db ovn.DB, contents *dbfile.Contents) raftguard.Log {
	log := LogIn(contents.Membership)
	if contents.Database != nil {
		for _, row := range contents.Rows(db.Global()) {
			log.Noted = GlobalKeys(row.Get("external_ids")).History()
		}
	}
	return log
}
