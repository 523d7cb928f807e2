package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

func TestEmptyClusterIsLedToTheBestSavedCopy(t *testing.T) {
	now := time.Now()
	saved := func(kind guard.SavedKind, name string, term guard.Term, age time.Duration) *guard.Saved {
		s := &guard.Saved{Kind: kind, Lineage: "nb", Time: now.Add(-age), Counts: guard.Counts{Switches: 1}, Restore: []string{name}}
		if kind != guard.InBackup {
			s.Stamp = term.First()
		}
		return s
	}
	foreign := saved(guard.InBackup, "foreign", 0, 0)
	foreign.Lineage = "another"
	for name, c := range map[string]struct {
		own, peers, backup *guard.Saved
		command, where     string
	}{
		"none":             {command: "ovndb-ocf accept n1"},
		"another cloud's":  {backup: foreign, command: "ovndb-ocf accept n1"},
		"a peer's journal": {peers: saved(guard.InJournal, "it; x", 1, 0), command: "ovndb-ocf 'it; x'", where: "n2"},
		"a later term, whatever the clocks say": {
			own: saved(guard.InSnapshot, "own", 1, 0), peers: saved(guard.InSnapshot, "peer", 2, time.Hour),
			command: "ovndb-ocf peer", where: "n2",
		},
		"a backup with later writes": {
			peers: saved(guard.InSnapshot, "peer", 2, time.Hour), backup: saved(guard.InBackup, "backup", 0, 0),
			command: "ovndb-ocf backup", where: "n1",
		},
		"a backup that fell behind": {
			peers: saved(guard.InSnapshot, "peer", 2, 0), backup: saved(guard.InBackup, "backup", 0, time.Hour),
			command: "ovndb-ocf peer", where: "n2",
		},
		"a place that is silent": {
			peers: &guard.Saved{Kind: guard.InBackup, Silence: "down"}, command: "ovndb-ocf backup list", where: "n2",
		},
	} {
		host := pacemaker.Host{Online: true, MayRun: true, Role: pacemaker.Unpromoted}
		e := Evidence{Now: now, Node: "n1", Resource: "db-clone", Saved: c.backup, View: pacemaker.View{
			Quorate: true, Witness: &guard.Witness{Lineages: guard.Lineages{NB: "nb", SB: "sb"}},
			Hosts:   map[guard.Node]pacemaker.Host{"n1": host, "n2": host},
			Reports: map[guard.Node]guard.Report{"n1": {Saved: c.own}, "n2": {Saved: c.peers}},
		}}

		first := e.Judge().Problems[0]

		assert.Equal(t, c.command, first.Command, name)
		assert.Equal(t, c.where, first.Where, name)
	}
}
