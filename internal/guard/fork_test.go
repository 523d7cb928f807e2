package guard

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyStampsAndTermsThatProveACopyOldSpareItTheComparison(t *testing.T) {
	first := TermStart{Term: 1, ID: "one"}
	second := TermStart{Term: 2, ID: "two", From: Stamp{1, 4}, Base: "base-2"}
	again := TermStart{Term: 2, ID: "two again", From: Stamp{1, 2}, Base: "base-2b"}
	third := TermStart{Term: 3, ID: "three", From: Stamp{2, 1}, Base: "base-3"}
	restore := TermStart{Term: 3, ID: "restore", From: Stamp{1, 1}, Base: "base-r", Replaces: Stamp{2, 6}}
	master := Line{Stamp{3, 2}, Terms{first, second, third}}
	const none = "no fork"
	for name, c := range map[string]struct {
		own, master Line
		digest      Digest
		want        Digest
	}{
		"of the master's term":         {Line{Stamp{3, 1}, master.Terms}, master, "x", none},
		"later in the master's term":   {Line{Stamp{3, 3}, master.Terms}, master, "x", ""},
		"a stamp before the fork":      {Line{Stamp{1, 3}, Terms{first}}, master, "x", none},
		"the rows of the fork":         {Line{Stamp{1, 4}, Terms{first}}, master, "base-2 and more digits", none},
		"other rows at the same stamp": {Line{Stamp{1, 4}, Terms{first}}, master, "x", "base-2"},
		"a later stamp":                {Line{Stamp{2, 9}, Terms{first, second}}, master, "x", "base-3"},
		"a term that was given twice":  {Line{Stamp{2, 1}, Terms{first, second}}, Line{Stamp{2, 5}, Terms{first, again}}, "x", "base-2b"},
		"the staler of two such terms": {Line{Stamp{2, 5}, Terms{first, again}}, Line{Stamp{2, 1}, Terms{first, second}}, "x", "base-2b"},
		"a term that the master lacks": {master, Line{Stamp{2, 1}, Terms{first, second}}, "x", "base-3"},
		"older than the master's list": {Line{Stamp{1, 1}, Terms{first}}, Line{Stamp{3, 2}, Terms{third}}, "x", "base-3"},
		"never stamped":                {Line{}, master, "x", ""},
		"given up by a restore":        {Line{Stamp{2, 6}, Terms{first, second}}, Line{Stamp{3, 1}, Terms{first, restore}}, "x", none},
		"later than what was given up": {Line{Stamp{2, 7}, Terms{first, second}}, Line{Stamp{3, 1}, Terms{first, restore}}, "x", "base-r"},
	} {
		fork, mayHaveForked := ForkOf(c.own, c.master, c.digest)

		if !mayHaveForked {
			fork.Base = none
		}
		assert.Equal(t, c.want, fork.Base, name)
	}
}

func TestTermsAreBoundedAndOutliveGarbage(t *testing.T) {
	var terms Terms
	for term := range Term(3 * termsKept) {
		terms = ParseTerms(terms.With(NewTermStart(Witness{Term: term, Base: "0123456789abcdef"}, Stamp{term, 1}, now)).Encode())
	}

	assert.Len(t, terms, termsKept)
	assert.Equal(t, Digest("0123456789ab"), terms[0].Base)
	assert.Empty(t, ParseTerms("{"))
}

func TestNewestWitnessOfTheClustersNBCounts(t *testing.T) {
	later, elsewhere, raft := unsealed, unsealed, unsealed
	raised := unsealed
	raised.Floor = Stamp{3, 4}
	later.Term = 4
	elsewhere.Lineages, elsewhere.Term = other, 50
	raft.Clusters.NB = "id"
	keeps := func(w *Witness) change { return func(r *Report) { r.Witness = w } }
	ours, theirs := good(keeps(&sealed)), good(foreign, keeps(&elsewhere))
	for name, c := range map[string]struct {
		inCIB   *Witness
		reports reports
		want    *Witness
	}{
		"a later term":              {&sealed, reports{"a": good(keeps(&unsealed)), "b": good(keeps(&later))}, &later},
		"the seal of the same term": {&unsealed, reports{"a": good(keeps(&sealed))}, &sealed},
		"a higher floor":            {&unsealed, reports{"a": good(keeps(&raised))}, &raised},
		"an older one":              {&later, reports{"a": good(keeps(&sealed))}, &later},
		"another cloud's":           {&sealed, reports{"a": good(foreign, keeps(&elsewhere))}, &sealed},
		"from before Raft":          {&raft, reports{"a": good(keeps(&sealed))}, &raft},
		"none in the CIB":           {nil, reports{"a": good(keeps(&sealed)), "b": blank}, &sealed},
		"most disks against one":    {nil, reports{"a": ours, "b": ours, "c": theirs}, &sealed},
		"one disk against another":  {nil, reports{"a": good(keeps(&sealed)), "c": good(foreign)}, nil},
	} {
		assert.Equal(t, c.want, NewestWitness(c.inCIB, c.reports), name)
	}
}

func TestEveryNodeChoosesTheSameWitnessOfATermThatWasGivenTwice(t *testing.T) {
	ended := Witness{Lineages: cloud, Term: 3, Master: "c", Seal: Stamp{3, 5}}
	raised := Witness{Lineages: cloud, Term: 3, Master: "c", Floor: Stamp{3, 4}}
	rival := Witness{Lineages: cloud, Term: 3, Master: "a"}
	disks := reports{"a": {Witness: &rival}, "b": {Witness: &raised}, "c": {Witness: &ended}}

	// Go ranges over a map in another order each time.
	for range 100 {
		require.Same(t, &ended, NewestWitness(nil, disks))
	}
}

func TestStaleSBRanksLowerAndStillServes(t *testing.T) {
	type want = map[Node]string
	running, ended := unsealed, sealed
	running.SBFloor, ended.SBFloor = Stamp{3, 3}, Stamp{3, 3}
	current := func(r *Report) { r.SBStamp = Stamp{3, 3} }
	fewerBindings := func(r *Report) { r.Counts.Bindings -= 100 }
	for name, c := range map[string]struct {
		election Election
		want     want
	}{
		"beside a better one": {
			Election{Witness: &running, Reports: reports{"b": good(), "c": good(current)}},
			want{"b": "outranked", "c": "promote"},
		},
		"with the seal": {
			Election{Witness: &ended, Reports: reports{"b": good(fewerBindings), "c": good(current)}},
			want{"b": "outranked", "c": "promote"},
		},
		"alone": {
			Election{Witness: &ended, Reports: reports{"b": good(fewerBindings)}},
			want{"b": "promote"},
		},
		"beside a banned one": {
			Election{Witness: &running, Banned: []Node{"c"}, Reports: reports{"b": good(), "c": good(current)}},
			want{"b": "promote", "c": "promote"},
		},
		"beside one with an older NB": {
			Election{Witness: &running, Reports: reports{"b": good(), "c": good(current, stamp(3, 4), ports(1999))}},
			want{"b": "promote", "c": "outranked"},
		},
	} {
		assert.Equal(t, c.want, outcomes(c.election), name)
	}
	assert.Equal(t, LastResort, Election{Witness: &running, Reports: reports{"b": good()}}.Qualify("b").Preference)
}

func TestCopyThatIsAheadOfAMasterWinsOnlyWhileThatHasTakenNoWrite(t *testing.T) {
	ahead := good(stamp(2, 7), ports(2100), func(r *Report) { r.AheadOf = Superseded{Stamp{3, 4}, "same"} })
	written := sealed
	written.Floor, written.FloorDigest, written.Counts.Ports = sealed.Seal, good(ports(2001)).Digest, 2001

	assert.Equal(t, map[Node]string{"a": "outranked", "b": "promote"},
		outcomes(Election{Witness: &sealed, Reports: reports{"a": good(), "b": ahead}}))
	assert.Equal(t, map[Node]string{"a": "promote", "b": "behind"},
		outcomes(Election{Witness: &written, Reports: reports{"a": good(ports(2001)), "b": ahead}}))
}

func TestCopyIsNoLongerAheadOfAMasterThatHasTakenAWrite(t *testing.T) {
	ahead := good(stamp(3, 3), ports(2100), func(r *Report) { r.AheadOf = Superseded{Stamp{3, 4}, "same"} })
	election := Election{Witness: &unsealed, Reports: reports{"a": good(ports(2001)), "b": ahead}}

	assert.Equal(t, map[Node]string{"a": "promote", "b": "outranked"}, outcomes(election))
}

func TestMasterWasStaleIfItBeganBelowTheFloorUnasked(t *testing.T) {
	for name, c := range map[string]struct {
		start TermStart
		want  bool
	}{
		"below the floor":      {TermStart{Term: 4, From: Stamp{3, 1}}, true},
		"at the floor":         {TermStart{Term: 4, From: unsealed.Floor}, false},
		"an operator chose it": {TermStart{Term: 4, From: Stamp{3, 1}, Accepted: true}, false},
	} {
		assert.Equal(t, c.want, Fork{since: Terms{c.start}}.WasStale(&unsealed), name)
	}
}
