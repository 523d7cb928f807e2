package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// savedOn is a saved copy, with the node that can restore it.
type savedOn struct {
	*guard.Saved
	node guard.Node
}

func (s savedOn) command() string {
	words := []string{"ovndb-ocf"}
	for _, argument := range s.Restore {
		words = append(words, Word(argument))
	}
	return strings.Join(words, " ")
}

// advice follows a message that says what is wrong.
func (s savedOn) advice(level Level, code guard.Code, message string) Problem {
	message = fmt.Sprintf("%s; the best copy is %v", message, s.Saved)
	if s.Kind != guard.InBackup {
		message += " on " + string(s.node)
	}
	if s.KeyFile != "" {
		message += "; copy its key to " + s.KeyFile + ", and restore it"
	}
	return problem(level, code, s.command(), "%s", message).on(s.node)
}

// bestOf returns the first of the best copies that pass a test.
func bestOf(all []savedOn, serves func(*guard.Saved) bool) (best savedOn, found bool) {
	for _, s := range all {
		if s.Exists() && serves(s.Saved) && s.IsBetterThan(best.Saved) {
			best = s
		}
	}
	return best, best.Saved != nil
}

// bestSavedFor returns the best saved copy that is the cluster's, and better than the best in any node's own files.
func (e Evidence) bestSavedFor(have guard.Copy) (savedOn, bool) {
	all := []savedOn{{e.View.Reports[e.Node].Saved, e.Node}, {e.Saved, e.Node}}
	for _, s := range e.Snapshots {
		if s.IsGood() && !s.IsClustered() && !s.Copy.Counts.NBIsEmpty() {
			all = append(all, savedOn{s.AsSaved(), e.Node})
		}
	}
	for _, node := range e.View.Nodes() {
		all = append(all, savedOn{e.View.Reports[node].Saved, node})
	}
	witness := e.View.Witness
	// NB alone decides, since northd rebuilds SB from it.
	return bestOf(all, func(s *guard.Saved) bool {
		switch {
		case witness != nil && s.Lineage != witness.Lineages.NB:
			return false
		case have.Counts.NBIsEmpty(), witness != nil && have.Lineages.NB != s.Lineage:
			return true
		case s.Kind == guard.InBackup:
			return false // it has no stamp
		}
		return have.Stamp.Below(s.Stamp) || have.Stamp == s.Stamp && nbSize(have.Counts) < nbSize(s.Counts)
	})
}

func nbSize(c guard.Counts) int { return c.Switches + c.Routers + c.Ports }

// adviseRestoreInRaft puts the best saved copy first, and in the place of the advice to create clusters from files that no node has.
func (e Evidence) adviseRestoreInRaft(problems []Problem) []Problem {
	i := slices.IndexFunc(e.Raft, func(db Database) bool { return db.DB == "nb" })
	if i < 0 {
		return problems
	}
	all := []savedOn{{e.Saved, e.Node}}
	for _, peer := range e.Raft[i].Peers {
		if peer.Standing != raftguard.Waiting || !peer.Counts.NBIsEmpty() {
			return problems
		}
		all = append(all, savedOn{peer.Saved, cmp.Or(peer.Node, guard.Node(peer.Address.String()))})
	}
	best, found := bestOf(all, func(*guard.Saved) bool { return true })
	if !found {
		return problems
	}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
		return p.Code == raftguard.NoQuorum || p.Code == raftguard.NotReady || p.Code == raftguard.Provisional
	})
	return slices.Insert(problems, 0, best.advice(Critical, guard.Empty, "no node has NB's networks, so none serves"))
}
