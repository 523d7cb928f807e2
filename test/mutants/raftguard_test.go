package mutants

import "testing"

func TestRaftGuard(t *testing.T) {
	kill(t, "internal/guard/raftguard", []string{"./internal/guard/raftguard"}, []mutant{
		// Startup.
		{"neither of two clusters is joined", "startup.go", "len(clusters) > 1", "false"},
		{"a peer that cannot be asked is awaited", "startup.go", `return Wait("%v may hold`, `_ = Wait("%v may hold`},
		{"the witness's cluster is awaited", "startup.go", `if m.Witnessed != "" {`, "if false {"},
		{"a cluster that a peer sees is awaited", "startup.go", `node.Sees != ""`, "false"},
		{"a past cluster is awaited", "startup.go", `node.PastCluster != ""`, "false"},
		{"only the witness's cluster is joined", "startup.go", "m.Witnessed != cluster.ID()", "false"},
		{"a copy joins no empty cluster", "startup.go", "isEmptyStranger && m.Own.hasNetworks()", "false"},
		{"a copy joins no collapsed cluster", "startup.go", "cluster[0].Counts.HasCollapsedFrom(m.Own.Counts)", "false"},
		{"past data joins no empty cluster", "startup.go", `m.Own.PastData != ""`, "false"},
		{"a cluster without quorum is not joined", "startup.go", "!cluster.HasQuorum()", "false"},
		{"a silent peer is awaited", "startup.go", "len(silent) > 0", "false"},
		{"one node creates", "startup.go", "creator.Address != m.Own.Address", "false"},
		{"a claim comes before creating", "startup.go", "rival >= 0 || !m.Own.Claims", "rival >= 0"},
		{"a rival's claim stops creating", "startup.go", "rival >= 0 || !m.Own.Claims", "!m.Own.Claims"},
		{"only the bootstrap node provisions", "startup.go", "own.Bootstrap && own.PastData", "own.PastData"},
		{"silent peers get a moment", "startup.go", "own.Bootstrap && m.Patient", "false"},
		{"past data stops provisioning", "startup.go", `own.PastData == ""`, "true"},
		{"a kept copy stops provisioning", "startup.go", "!own.keepsACopy()", "true"},
		{"damage stops provisioning", "startup.go", `own.Copy.Damage == ""`, "true"},
		{"past data stops an empty cluster", "startup.go", `node.PastData != ""`, "false"},
		{"a saved copy stops an empty cluster", "startup.go", "node.Saved != nil", "false"},
		{"a witness stops an empty cluster", "startup.go", "m.Witness.Counts.Size() > 0", "false"},
		{"a last master stops an empty cluster", "startup.go", `m.LastMaster != ""`, "false"},
		{"the guard chooses among standalone copies", "startup.go", "verdict.Outcome == guard.Promote", "true"},

		// Membership.
		{"opening takes most of the nodes", "member.go", "2*members > nodes", "true"},
		{"a rival ends a cluster's being chosen", "member.go", "len(RivalsOf(id, peers)) > 0", "false"},
		{"a restart ends a cluster's being chosen", "member.go", "return wasChosen", "return true"},
		{"only a later list removes a server", "member.go", "listing.Index >= last", "true"},
		{"a successor needs quorum", "member.go", "!clusters[0].HasQuorum()", "false"},
		{"a successor needs networks", "member.go", "clusters[0].size() > 0", "true"},
		{"only a steady row makes a member odd", "member.go", "first[i][key] == second[i][key]", "true"},
		{"leaving keeps quorum", "remove.go", "2*live <= left", "false"},
		{"a live member is not removed", "remove.go", "!c.IsLive(listed)", "true"},
		{"rejoining needs the others' quorum", "remove.go", "2*live <= len(c.Members)", "false"},

		// Review.
		{"a replaced member follows its successor", "review.go", "rival.replaces(id)", "false"},
		{"the witness's cluster follows none", "review.go", " && r.Witnessed != id", ""},
		{"only a successor with quorum is followed", "review.go", "!successor.HasQuorum()", "false"},
		{"only the witness's successor is followed", "review.go", "r.Witnessed != successor.ID()", "false"},
		{"no successor is followed beside a rival", "review.go", "rivals > 1", "false"},
		{"a stray takes no clients", "review.go", "case cloud != nil", "case false"},
		{"a cluster in doubt stays closed", "review.go", "case cloud == nil", "case false"},
		{"a forked log does not serve", "review.go", "first == 0", "true"},
		{"an earlier log shows a fork", "review.go", "[]Log{*r.Log}, r.Earlier", "[]Log{*r.Log}"},
		{"a forked member waits to be admitted", "review.go", "2*len(connected) <= members", "false && 2*len(connected) <= members"},
		{"the leader's list counts the members", "review.go", "len(leader.Listing.IDs) > 0", "false"},

		// History.
		{"a term's ID tells it from its twin", "history.go", "t.ID != other.ID", "false"},
		{"a later term is the better log", "history.go", "cmp.Compare(p.Term, other.Term)", "0"},
		{"a cluster out of reach is not discarded", "history.go", "!ClusterOf(id, answers).HasQuorum()", "false"},
		{"an origin contains only its own term", "history.go", "other.Stamp.Term == s.Stamp.Term", "true"},
		{"an absent node keeps its terms", "history.go", "everyNodeIsIn && count", "count"},
		{"a received entry counts as acknowledged", "fork.go", "max(l.Committed, l.Received)", "l.Committed"},
		{"a forgotten ID proves nothing", "fork.go", "h.hasForgotten(old.Noted)", "false"},
		{"a hidden ID proves nothing", "fork.go", "h.cannotPlace(old, own)", "false"},
		{"a gap proves nothing", "fork.go", "h.hasGapAt(own.Index)", "false"},
		{"an unnoted term decides nothing", "fork.go", "return Undecided, 0", "return Contained, 0"},
		{"a joined log leaves no terms", "fork.go", "!slices.ContainsFunc(held, l.contradicts)", "true"},
		{"another server's log is no earlier one", "fork.go", "l.Server == earlier.Server", "true"},
		{"a cluster with quorum leaves no terms", "fork.go", "!ClusterOf(l.Cluster, nodes).HasQuorum()", "true"},

		// Recovery.
		{"no cluster is created beside quorum", "recover.go", "case cluster.HasQuorum():", "case false:"},
		{"a later term stops recovery", "recover.go", "noted.Number > end.Term", "false"},
		{"a leader's own tail is no newer copy", "recover.go", "uint64(a.Index) > source.File.acknowledged", "false"},
		{"a newer member stops recovery", "recover.go", "best.Index > source.Index", "false"},
		{"a peer that cannot be asked stops recovery", "recover.go", `return fmt.Errorf("%v may hold`, `_ = fmt.Errorf("%v may hold`},
		{"a joiner of another cluster stops recovery", "recover.go", `joins != ""`, "false"},
		{"a joiner's longer log stops recovery", "recover.go", "node.Index > source.Index", "false"},
		{"a better idle file stops recovery", "recover.go", "node.File.isBetterThan(source, isStandalone, worth)", "false"},
		{"past data stops an empty recovery", "recover.go", `node.PastData != ""`, "false"},
		{"a larger standalone copy stops recovery", "recover.go", "node.Counts.Size() > worth", "false"},

		// The choice of a cluster.
		{"a repair needs quorum", "repair.go", "&& !plan.True.HasQuorum()", "&& false"},
		{"the operator's choice goes first", "repair.go", "if cluster.isAmong(keep)", "if false"},
		{"a choice must name a cluster", "repair.go", "len(keep) > 0", "false"},
		{"SB is kept where the true NB runs", "repair.go", "len(beside) == 1", "false"},
		{"the witness goes before the data", "repair.go", "named >= 0", "false"},
		{"a replacement goes before the data", "repair.go", `clusters = unreplaced(clusters, "")`, ""},
		{"only twice the rows decide", "repair.go", "largest.size() >= 2*next.size()", "true"},
		{"an SB that northd filled does not win", "repair.go", "largest[0].Index < next[0].Index", "false"},
		{"quorum decides only if one has it", "repair.go", "len(live) == 1", "len(live) >= 1"},

		// Diagnosis.
		{"lost quorum is reported", "diagnosis.go", "cluster != nil && !cluster.HasQuorum()", "false"},
		{"a stray is reported", "diagnosis.go", "stray.ID() != cluster.ID()", "false"},
		{"a split in doubt is reported", "diagnosis.go", "len(clusters) > 1 && cluster == nil", "false"},
		{"the witness's absent cluster is reported", "diagnosis.go", "c.Witnessed != cluster.ID()", "false"},
		{"no recovery is advised beside a mute peer", "diagnosis.go", "len(having(c.Answers, Unresponsive)) > 0", "false"},
		{"a dead member is reported", "diagnosis.go", "case c.IsLive(listed):", "case true:"},
		{"a cut-off member is reported", "diagnosis.go", "Member && !answer.Connected", "Member && false"},
		{"a provisional cluster is reported", "diagnosis.go", "provisional >= 0", "false"},
		{"a closed member is reported", "diagnosis.go", "!member.Closed", "true"},
		{"a lagging member is reported", "diagnosis.go", "cluster.Lag(member) > maxLag", "false"},
		{"a member's fault is reported", "diagnosis.go", "fault != nil", "false"},
	})
}
