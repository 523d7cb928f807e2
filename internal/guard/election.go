package guard

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Policy holds the guard's settings.
type Policy struct {
	// Patience bounds a copy's wait for absent nodes and for better copies.
	Patience time.Duration
	// Disabled switches rules off. Tests set it, to show that each is needed.
	Disabled []Code
}

// Silence is why a node that may run a replica has no report.
type Silence int

// The kinds of silence.
const (
	// MayCome is a node that is starting, or whose fate is unknown.
	MayCome Silence = iota
	// Gone is a node that was fenced, shut down or put in standby.
	Gone
	// Unguarded is a node with a score but no report: it runs the shell agent.
	Unguarded
)

// Election is all the evidence for a decision.
type Election struct {
	// Witness is the newest one. It is nil if there is none, and if it cannot be read: see WitnessFault.
	Witness      *Witness
	WitnessFault error
	// LastMaster is the node that OVN_REPL_INFO names.
	LastMaster Node
	Acceptance *Acceptance
	Reports    map[Node]Report
	Silent     map[Node]Silence
	// Banned lists the nodes that Pacemaker would not promote.
	Banned []Node
	Now    time.Time
	Policy Policy

	// outgrown is a seal that was struck because a copy has more than its counts.
	outgrown Stamp
}

// Decide returns a verdict for each report. It yields a set, not a winner: the
// best node may be banned, and then the next must serve.
func (e Election) Decide() map[Node]Verdict {
	e = e.upToDate()
	verdicts := map[Node]Verdict{}
	var sound []Node
	for _, node := range e.nodes() {
		reasons := e.refusals(node)
		switch {
		case e.WitnessFault == nil && e.Acceptance.covers(node, e.Reports[node].Copy):
			verdicts[node] = Verdict{Outcome: Promote, Ground: Accepted, Preference: Chosen}
			sound = append(sound, node)
		case e.isNewCluster():
			verdicts[node] = e.create()
		case len(reasons) > 0:
			verdicts[node] = Verdict{Outcome: Refuse, Reasons: reasons}
		default:
			sound = append(sound, node)
		}
	}
	for _, node := range sound {
		if _, decided := verdicts[node]; !decided {
			verdicts[node] = e.rank(node, sound)
		}
	}
	return verdicts
}

// RefusesAll reports whether every copy is refused, and no other may come.
func (e Election) RefusesAll() bool {
	for _, silence := range e.Silent {
		if silence != Gone {
			return false
		}
	}
	for _, verdict := range e.Decide() {
		if verdict.Outcome != Refuse {
			return false
		}
	}
	return len(e.Reports) > 0
}

// Qualify judges the copy of a node whose master is alive. Nothing is being
// elected, so it asks only whether the copy could take over.
func (e Election) Qualify(node Node) Verdict {
	e.Reports = map[Node]Report{node: e.Reports[node]}
	e = e.upToDate()
	reasons := e.refusals(node)
	if len(reasons) > 0 {
		return Verdict{Outcome: Refuse, Reasons: reasons}
	}
	return Verdict{Outcome: Promote, Ground: Sound, Preference: min(e.preference(node), Ordinary)}
}

// QualifyLive is Qualify for a copy that is in use and that no node has reported.
func QualifyLive(c Copy, w *Witness) Verdict {
	return Election{Witness: w, Reports: map[Node]Report{"": {Copy: c}}}.Qualify("")
}

// NextWitness returns the witness of a term that node begins with a copy. The
// floor stays where it was, so that followers which have yet to sync can still
// take over, unless the copy is to override all others.
func (e Election) NextWitness(node Node, own Copy, overrides bool) Witness {
	next := Witness{Lineages: own.Lineages, Master: node, Counts: own.Counts, Schemas: own.Schemas, Base: own.Digest, SBBase: own.SBDigest}
	terms := []Term{own.Stamp.Term}
	for _, report := range e.Reports {
		terms = append(terms, report.Stamp.Term)
	}
	next.Term = cmp.Or(e.Witness, new(Witness)).Term.after(terms...)
	switch {
	case e.Witness == nil || e.Witness.Lineages.NB != own.Lineages.NB:
	case overrides || next.Term <= e.Witness.Term || !e.Reports[node].AheadOf.IsZero():
		next.Floor, next.FloorDigest = next.Term.First(), own.Digest
	default:
		next.Floor, next.FloorDigest = e.Witness.Floor, e.Witness.FloorDigest
	}
	if e.Witness != nil && e.Witness.Lineages == own.Lineages {
		next.SBFloor = e.Witness.SBFloor
	}
	next.PossibleLoss = e.PossibleLoss(node, own)
	return next
}

func (e Election) nodes() []Node { return slices.Sorted(maps.Keys(e.Reports)) }

func (e Election) candidate(node Node) candidate {
	t := candidate{Report: e.Reports[node], witness: e.Witness, outgrown: e.outgrown}
	for _, peer := range e.nodes() {
		if peer != node {
			t.peers = append(t.peers, peerReport{peer, e.Reports[peer]})
		}
	}
	return t
}

func (e Election) refusals(node Node) []Reason {
	if e.WitnessFault != nil {
		return []Reason{*because(BadWitness, "the witness cannot be read: %v", e.WitnessFault)}
	}
	return e.candidate(node).refusals(e.Policy)
}

// upToDate strikes from the witness what later events have overtaken.
func (e Election) upToDate() Election {
	if e.Witness == nil {
		return e
	}
	w := *e.Witness
	overtaken := e.LastMaster != "" && e.LastMaster != w.Master
	for _, report := range e.Reports {
		overtaken = overtaken || report.Lineages.NB == w.Lineages.NB && report.Stamp.Term > w.Term
	}
	if overtaken {
		w.Master, w.Seal = "", Stamp{}
	} else if e.wasWrittenAfterSeal() {
		e.outgrown, w.Seal = w.Seal, Stamp{}
	}
	e.Witness = &w
	return e
}

// wasWrittenAfterSeal detects that the shell agent promoted the sealed master
// again, which leaves no trace in the CIB. Damage does not add rows, and does
// not take the same few from two copies.
func (e Election) wasWrittenAfterSeal() bool {
	seen := map[Digest]bool{}
	for _, report := range e.Reports {
		if !e.Witness.SealIsIn(report.Head) || report.Counts.Match(e.Witness.Counts) || report.Damage != "" {
			continue
		}
		if e.Witness.HasStaleSB(report.Copy) && report.Counts.matchInNB(e.Witness.Counts) {
			continue
		}
		_, _, _, grew := report.Counts.first(e.Witness.Counts, func(now, sealed int) bool { return now > sealed })
		if grew || seen[report.Digest] && !report.Counts.HasCollapsedFrom(e.Witness.Counts) {
			return true
		}
		seen[report.Digest] = true
	}
	return false
}

// isNewCluster reports whether nothing shows that databases ever existed.
func (e Election) isNewCluster() bool {
	for _, report := range e.Reports {
		if report.HoldsData() || report.HasSnapshot || report.Saved.Exists() {
			return false
		}
	}
	return e.Witness == nil && e.WitnessFault == nil && e.LastMaster == ""
}

// create waits without a bound: a silent node may hold the only copy.
func (e Election) create() Verdict {
	silent := slices.Sorted(maps.Keys(e.Silent))
	if len(silent) > 0 {
		return wait(because(Absent, "no data here; a new cluster needs a report from %s", join(silent)))
	}
	if reason := e.BackupSilence(); reason != nil {
		return wait(reason)
	}
	return Verdict{Outcome: Promote, Ground: NewCluster}
}

func wait(reason *Reason) Verdict { return Verdict{Outcome: Wait, Reasons: []Reason{*reason}} }

func join(nodes []Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = string(node)
	}
	return strings.Join(names, ", ")
}
