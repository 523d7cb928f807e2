package guard

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

var (
	now      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	cloud    = Lineages{"nb-of-the-cloud", "sb-of-the-cloud"}
	other    = Lineages{"other-nb", "other-sb"}
	full     = Counts{Switches: 20, Routers: 2, Ports: 2000, Datapaths: 22, Bindings: 2000}
	longAgo  = now.Add(-time.Hour)
	unsealed = Witness{Lineages: cloud, Term: 3, Master: "a", Floor: Stamp{3, 2}, Counts: full}
	sealed   = Witness{Lineages: cloud, Term: 3, Master: "a", Floor: Stamp{3, 2}, Counts: full, Seal: Stamp{3, 5}}
	blank    = Report{}
)

type change func(*Report)

// good returns the report of a sound copy with stamp 3.5, with some changes.
func good(changes ...change) Report {
	report := Report{Copy: Copy{Head: Head{cloud, Stamp{3, 5}}, Counts: full, Digest: "same", Changed: longAgo}, WaitingSince: now}
	for _, change := range changes {
		change(&report)
	}
	return report
}

func stamp(term Term, seq uint32) change { return func(r *Report) { r.Stamp = Stamp{term, seq} } }
func ports(n int) change {
	return func(r *Report) { r.Counts.Ports, r.Digest = n, Digest(rune(n)) }
}
func was(earlier Report) change {
	return func(r *Report) { r.Earlier = append(r.Earlier, earlier.Digest) }
}

func changedLater(by time.Duration) change { return func(r *Report) { r.Changed = longAgo.Add(by) } }
func noStamp(r *Report)                    { r.Stamp = Stamp{} }
func noNetworks(r *Report)                 { r.Counts, r.Digest = Counts{}, "none" }
func foreign(r *Report)                    { r.Lineages = other }
func synced(r *Report)                     { r.Synced = true }
func restored(r *Report)                   { r.Restored = true }
func outOfPatience(r *Report)              { r.WaitingSince = longAgo }
func damaged(r *Report)                    { r.Damage = "NB is damaged" }
func orphaned(r *Report)                   { r.OrphanBindings = 1001 }
func linked(r *Report)                     { r.Linked = true }
func succeedsCloud(r *Report)              { r.Predecessor = cloud }

func accepts(report Report) *Acceptance {
	return &Acceptance{Node: "a", Copy: report.Fingerprint()}
}

type reports = map[Node]Report

// outcomes abbreviates verdicts to "promote", or to the first reason's code.
func outcomes(e Election) map[Node]string {
	e.Now, e.Policy.Patience = now, time.Minute
	if e.Witness != nil && e.LastMaster == "" {
		e.LastMaster = e.Witness.Master
	}
	short := map[Node]string{}
	for node, verdict := range e.Decide() {
		short[node] = string(Promote)
		if verdict.Outcome != Promote {
			short[node] = string(verdict.Reasons[0].Code)
		}
	}
	return short
}

func TestBadCopyIsRefused(t *testing.T) {
	recreatedNB := func(r *Report) { r.Lineages.NB, r.Counts.Switches, r.Counts.Routers = "new", 0, 0 }
	for name, c := range map[string]struct {
		witness *Witness
		report  Report
		code    Code
	}{
		"damaged, though sealed": {&sealed, good(damaged), Damaged},
		"no files":               {&sealed, blank, Empty},
		"recreated NB":           {&sealed, good(recreatedNB), Empty},
		"recreated SB":           {&sealed, good(func(r *Report) { r.Lineages.SB, r.Counts.Datapaths = "new", 0 }), Empty},
		"another cloud's":        {&unsealed, good(foreign, stamp(9, 9)), Foreign},
		"another cloud's NB":     {&unsealed, good(func(r *Report) { r.Lineages.NB = other.NB }), Foreign},
		"another cloud's SB":     {&unsealed, good(func(r *Report) { r.Lineages.SB = other.SB }), Foreign},
		"below the floor":        {&unsealed, good(stamp(3, 1), synced, outOfPatience), Behind},
		"of an earlier term":     {&unsealed, good(stamp(2, 90)), Behind},
		"older than any stamp":   {&unsealed, good(noStamp), Behind},
		"sealed, one port short": {&sealed, good(ports(1999)), Shrunk},
		"orphans, no witness":    {nil, good(orphaned), Inconsistent},
		"orphaned datapaths":     {nil, good(func(r *Report) { r.OrphanDatapaths = 12 }), Inconsistent},
		"a lossy upgrade":        {&sealed, good(func(r *Report) { r.SchemaFault = "lossy" }), Schema},
		"a snapshot, no seal":    {&unsealed, good(restored, outOfPatience), Restored},
		"blank after the shell":  {nil, blank, Empty},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, string(c.code), outcomes(Election{Witness: c.witness, LastMaster: "a", Reports: reports{"a": c.report}})["a"])
		})
	}
}

func TestBadCopyOfAFollowerDoesNotQualify(t *testing.T) {
	for code, report := range map[Code]Report{
		Damaged: good(damaged), Empty: blank, Foreign: good(foreign), Behind: good(stamp(3, 1)), Restored: good(restored),
	} {
		verdict := Election{Witness: &unsealed, Reports: reports{"b": report}}.Qualify("b")

		assert.Equal(t, Refuse, verdict.Outcome, code)
		assert.True(t, verdict.Has(code), code)
	}
	assert.Equal(t, Promote, QualifyLive(good().Copy, &unsealed).Outcome)
}

func TestElection(t *testing.T) {
	type want = map[Node]string
	mayCome := map[Node]Silence{"c": MayCome}
	restamped := Witness{Lineages: cloud, Term: 9, Floor: Stamp{9, 2}, FloorDigest: "same"}
	unreadable := Report{Copy: Copy{Damage: "x", Unreadable: true}}
	const promote = string(Promote)
	for name, c := range map[string]struct {
		Election
		want want
	}{
		"a first deployment is promoted": {
			Election{Reports: reports{"a": blank, "b": blank}},
			want{"a": promote, "b": promote}},
		"a new cluster waits for ever for a silent node": {
			Election{Reports: reports{"a": {WaitingSince: longAgo}}, Silent: map[Node]Silence{"c": Gone}},
			want{"a": "absent"}},
		"a new cluster yields to data": {
			Election{Reports: reports{"a": blank, "b": good()}},
			want{"a": "empty", "b": promote}},
		"a new cluster yields to a snapshot": {
			Election{Reports: reports{"a": blank, "b": {HasSnapshot: true}}},
			want{"a": "empty", "b": "empty"}},
		"a new cluster yields to a damaged file": {
			Election{Reports: reports{"a": blank, "b": {Copy: Copy{Damage: "x"}}}},
			want{"a": "empty", "b": "damaged"}},
		"a new cluster yields to a journal": {
			Election{Reports: reports{"a": blank, "b": {Saved: &Saved{Kind: InJournal}}}},
			want{"a": "empty", "b": "empty"}},
		"a new cluster waits for the backup's place": {
			Election{Reports: reports{"a": blank, "b": {Saved: &Saved{Kind: InBackup, Silence: "timeout"}}}},
			want{"a": "absent", "b": "absent"}},
		"a cluster with a witness is not new, though that names no master": {
			Election{Witness: &restamped, Reports: reports{"a": blank}},
			want{"a": "empty"}},
		"an unreadable witness is not no witness": {
			Election{WitnessFault: errors.New("x"), Reports: reports{"a": blank, "b": good()}},
			want{"a": "witness", "b": "witness"}},

		"a vouched cloud may have no networks": {
			Election{Witness: &unsealed, Reports: reports{"a": good(noNetworks)}},
			want{"a": promote}},
		"a vouched cloud may be ahead of northd": {
			Election{Witness: &unsealed, Reports: reports{"a": good(orphaned)}},
			want{"a": promote}},
		"a copy that has missed only stamps is not behind": {
			Election{Witness: &restamped, Reports: reports{"a": good(), "b": good(ports(1999))}},
			want{"a": promote, "b": "behind"}},
		"the seal waits for nobody": {
			Election{Witness: &sealed, Reports: reports{"a": good(), "b": good(restored)}, Silent: mayCome},
			want{"a": promote, "b": promote}},
		"the seal is no floor": {
			Election{Witness: &sealed, Reports: reports{"a": good(), "b": good(stamp(3, 4), outOfPatience)}},
			want{"a": promote, "b": promote}},
		"a higher term voids the seal": {
			Election{Witness: &sealed, Reports: reports{"a": good(), "b": good(stamp(4, 1), ports(2001))}},
			want{"a": "outranked", "b": promote}},
		"a failed promotion's stamp outranks no equal copy": {
			Election{Witness: &unsealed, Reports: reports{"a": good(), "b": good(stamp(4, 1))}},
			want{"a": promote, "b": promote}},
		"another last master voids the seal": {
			Election{Witness: &sealed, LastMaster: "b", Reports: reports{"a": good()}, Silent: mayCome},
			want{"a": "absent"}},
		"a snapshot that voids the seal still shows a collapse": {
			Election{Witness: &sealed, Reports: reports{"a": good(ports(3)), "b": good(ports(2005), restored)}},
			want{"a": "shrunk", "b": "restored"}},
		"any other snapshot may predate a mass deletion": {
			Election{Witness: &unsealed, Reports: reports{"a": good(ports(3)), "b": good(restored)}},
			want{"a": promote, "b": "restored"}},
		"growth under the shell agent voids the seal": {
			Election{Witness: &sealed, Reports: reports{"a": good(ports(2500), changedLater(time.Hour)), "b": good()}},
			want{"a": promote, "b": "outranked"}},
		"so does a deletion that two copies share": {
			Election{Witness: &sealed, Reports: reports{"a": good(ports(1990)), "b": good(ports(1990))}},
			want{"a": promote, "b": promote}},
		"but not a collapse": {
			Election{Witness: &sealed, Reports: reports{"a": good(ports(9)), "b": good(ports(9))}},
			want{"a": "shrunk", "b": "shrunk"}},

		"a cold start waits for a node that may come": {
			Election{Witness: &unsealed, Reports: reports{"a": good(), "b": good(outOfPatience)}, Silent: mayCome},
			want{"a": "absent", "b": promote}},
		"but not for a fenced one, nor the shell agent": {
			Election{Witness: &unsealed, Reports: reports{"a": good()}, Silent: map[Node]Silence{"b": Gone, "c": Unguarded}},
			want{"a": promote}},
		"a follower does not wait for its dead master": {
			Election{Witness: &unsealed, Reports: reports{"b": good(synced)}, Silent: mayCome},
			want{"b": promote}},
		"a restarted master waits for a follower of its earlier run": {
			Election{Witness: &unsealed, Reports: reports{"a": good(), "b": good(func(r *Report) { r.Follows = "a" })}},
			want{"a": "absent", "b": promote}},
		"a follower may trail by moments": {
			Election{Witness: &unsealed, Reports: reports{"b": good(synced), "c": good(ports(2001), changedLater(time.Second))}},
			want{"b": promote, "c": promote}},
		"unless its peer has had its very rows": {
			Election{Witness: &unsealed, Reports: reports{"b": good(synced), "c": good(ports(2001), was(good()))}},
			want{"b": "outranked", "c": promote}},
		"later writes may lead back to earlier rows": {
			Election{Witness: &unsealed, Reports: reports{"b": good(ports(2001), was(good())), "c": good(changedLater(time.Minute))}},
			want{"b": "outranked", "c": promote}},
		"copies that have each had the other's rows do not wait for each other": {
			Election{Witness: &unsealed, Reports: reports{"b": good(ports(2001), was(good())), "c": good(was(good(ports(2001))))}},
			want{"b": promote, "c": promote}},
		"a follower may not trail by much": {
			Election{Witness: &unsealed, Reports: reports{"b": good(synced), "c": good(ports(2001), changedLater(time.Minute))}},
			want{"b": "outranked", "c": promote}},
		"a resync's date outranks no equal copy": {
			Election{Witness: &unsealed, Reports: reports{"b": good(), "c": good(changedLater(time.Minute))}},
			want{"b": promote, "c": promote}},
		"nobody waits for a better copy that is refused": {
			Election{Witness: &unsealed, Reports: reports{"a": good(stamp(3, 9), damaged), "b": good()}},
			want{"a": "damaged", "b": promote}},
		"half of an equally stamped peer has shrunk": {
			Election{Witness: &unsealed, Reports: reports{"a": good(ports(999)), "b": good()}},
			want{"a": "shrunk", "b": promote}},
		"a handful proves nothing": {
			Election{Witness: &unsealed, Reports: reports{"a": good(ports(1)), "b": good(ports(6))}},
			want{"a": promote, "b": promote}},
		"nor does a follower's old report": {
			Election{Witness: &unsealed, Reports: reports{"a": good(ports(9)), "b": good(func(r *Report) { r.Follows = "c" })}},
			want{"a": promote, "b": promote}},
		"a lineage that the live master replicated is not foreign": {
			Election{Witness: &unsealed, Reports: reports{"b": good(foreign, noStamp, orphaned, succeedsCloud), "c": good()}},
			want{"b": promote, "c": "outranked"}},

		"with no witness the last master goes first": {
			Election{LastMaster: "a", Reports: reports{"a": good(noStamp), "b": good(noStamp, ports(1900))}, Silent: mayCome},
			want{"a": promote, "b": "outranked"}},
		"unless its files are from another directory": {
			Election{LastMaster: "a", Reports: reports{"a": good(noStamp, ports(1900), linked), "b": good(noStamp)}},
			want{"a": "outranked", "b": promote}},
		"unless it is empty": {
			Election{LastMaster: "a", Reports: reports{"a": blank, "b": good(noStamp)}},
			want{"a": "empty", "b": promote}},
		"two lineages need an operator": {
			Election{LastMaster: "a", Reports: reports{"a": good(foreign), "b": good(outOfPatience)}},
			want{"a": "foreign", "b": "foreign"}},

		"an accepted copy goes before all": {
			Election{Witness: &sealed, Acceptance: accepts(blank), Reports: reports{"a": blank, "b": good(), "c": blank}},
			want{"a": promote, "b": "outranked", "c": "empty"}},
		"an acceptance names one node": {
			Election{Witness: &sealed, Acceptance: accepts(blank), Reports: reports{"b": blank}},
			want{"b": "empty"}},
		"an unreadable copy cannot be accepted": {
			Election{Witness: &sealed, Acceptance: accepts(unreadable), Reports: reports{"a": unreadable}},
			want{"a": "damaged"}},
		"no acceptance overrides an unreadable witness": {
			Election{WitnessFault: errors.New("x"), Acceptance: accepts(good()), Reports: reports{"a": good()}},
			want{"a": "witness"}},
		"an acceptance names one exact copy": {
			Election{Witness: &sealed, Acceptance: accepts(good(ports(5))), Reports: reports{"a": good(ports(4))}},
			want{"a": "shrunk"}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, outcomes(c.Election)) })
	}
}

func TestLastMasterIsPreferredAndANewerSchemaIsNot(t *testing.T) {
	newer := good(func(r *Report) { r.SchemaNewer = "newer" })
	verdicts := Election{Witness: &sealed, LastMaster: "a", Reports: reports{"a": good(), "b": good(), "c": newer}}.Decide()

	assert.Equal(t, Preferred, verdicts["a"].Preference)
	assert.Equal(t, Ordinary, verdicts["b"].Preference)
	assert.Equal(t, LastResort, verdicts["c"].Preference)
}

func TestSnapshotOrFullDiskIsTheLastResort(t *testing.T) {
	for name, report := range map[string]Report{
		"a snapshot":  good(restored),
		"a full disk": good(func(r *Report) { r.Disk.State = DiskFull }),
	} {
		verdict := Election{Witness: &sealed, LastMaster: "a", Reports: reports{"a": report}}.Decide()["a"]

		assert.Equal(t, LastResort, verdict.Preference, name)
	}
}

func TestRefusalNamesBothValuesAndTheNextCommand(t *testing.T) {
	verdict := Election{Witness: &sealed, Reports: reports{"n2": blank}}.Decide()["n2"]

	assert.Equal(t, "NB is empty (0 ports), the cluster had 2000 (empty); see: ovndb-ocf status", verdict.Explain())
}

func TestNextTermIsAboveEveryTermSeenAndKeepsTheFloor(t *testing.T) {
	election := Election{Witness: &sealed, Reports: reports{"b": good(stamp(7, 1))}}
	want := Witness{Lineages: cloud, Term: 8, Master: "a", Floor: sealed.Floor, Counts: full, Base: "same"}

	assert.EqualValues(t, 1, Election{}.NextWitness("a", blank.Copy, false).Term)
	assert.Equal(t, want, election.NextWitness("a", good().Copy, false))
	assert.Equal(t, Stamp{8, 1}, election.NextWitness("a", good().Copy, true).Floor, "an accepted copy")
	assert.Zero(t, election.NextWitness("a", good(foreign).Copy, true).Floor)
}

func TestNextTermKeepsTheFloorOfSB(t *testing.T) {
	witness := sealed
	witness.SBFloor = Stamp{3, 3}

	assert.Equal(t, witness.SBFloor, Election{Witness: &witness}.NextWitness("a", good().Copy, false).SBFloor)
}

func TestCopyThatWasAheadOfItsMasterRaisesTheFloor(t *testing.T) {
	ahead := good(func(r *Report) { r.AheadOf = Superseded{Stamp{3, 4}, "fewer"} })
	election := Election{Witness: &sealed, Reports: reports{"b": ahead}}

	assert.Equal(t, Stamp{4, 1}, election.NextWitness("b", ahead.Copy, false).Floor)
}

func TestFormerMasterMayHaveOwnWritesUnlessTheCopyHasItsSeal(t *testing.T) {
	assert.Equal(t, []Node{"a"}, Election{Witness: &unsealed, LastMaster: "a"}.PossibleLoss("b", good().Copy))
	assert.Empty(t, Election{Witness: &sealed, LastMaster: "a"}.PossibleLoss("b", good().Copy))
}

func TestUnguardedMasterIsCheckedBeforeItIsFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		own, master Report
		code        Code
	}{
		"the same":                  {good(), good(), ""},
		"we are blank":              {blank, good(foreign), ""},
		"we are the foreign one":    {good(foreign), good(), ""},
		"its stamp was overwritten": {good(), good(noStamp), ""},
		"it is blank":               {good(), blank, Empty},
		"its SB is empty":           {good(), good(func(r *Report) { r.Counts.Datapaths = 0 }), Empty},
		"it is foreign":             {good(), good(foreign), Foreign},
		"it is older":               {good(), good(stamp(3, 1)), Behind},
		"it lacks only the seal":    {good(), good(stamp(3, 4)), ""},
		"it has shrunk":             {good(), good(ports(10)), Shrunk},
	} {
		t.Run(name, func(t *testing.T) {
			var code Code
			if reason := MayFollow(c.own.Copy, "m", c.master.Head, c.master.Counts, &unsealed); reason != nil {
				code = reason.Code
			}
			assert.Equal(t, c.code, code)
		})
	}
}

func TestCopyIsSavedUnlessTheMasterHasAllOfIt(t *testing.T) {
	term := &Witness{Lineages: cloud, Term: 4, Base: "same"}

	assert.True(t, HasOwnData(good(func(r *Report) { r.SBDigest = "a chassis more" }).Copy, term))
	assert.False(t, HasOwnData(good().Copy, term), "the term began with this very copy")
	assert.True(t, HasOwnData(good(stamp(4, 2), ports(7)).Copy, term), "a term can be given twice")
	assert.True(t, HasOwnData(good(ports(2001)).Copy, term))
	assert.True(t, HasOwnData(good(foreign).Copy, term))
	assert.True(t, HasOwnData(good(damaged).Copy, term))
	assert.True(t, HasOwnData(good().Copy, nil))
}

func TestRunningMasterStepsDownOnlyIfEmptyOrOvertaken(t *testing.T) {
	serves := func(r *Report) { r.Serves = true }
	adopt := func(master, peer Report) *Reason {
		return Election{Witness: &unsealed, Reports: reports{"m": master, "p": peer}}.MayAdopt("m")
	}

	assert.Nil(t, adopt(good(foreign), good()))
	assert.Nil(t, adopt(good(noNetworks), good()))
	assert.Nil(t, adopt(blank, blank))
	assert.Equal(t, Empty, adopt(blank, good()).Code)
	assert.Equal(t, Behind, adopt(good(), good(stamp(4, 1), serves)).Code)
}

func TestNoMasterIsAdoptedIntoAnUnreadableWitness(t *testing.T) {
	reason := Election{WitnessFault: errors.New("x"), Reports: reports{"m": good()}}.MayAdopt("m")

	require.NotNil(t, reason)
	assert.Equal(t, BadWitness, reason.Code)
}

func TestHealingTakesOnlyWhatIsWounded(t *testing.T) {
	noSB := good(func(r *Report) { r.Lineages.SB, r.Counts.Datapaths = "", 0 })

	assert.Equal(t, WhichFiles{true, true}, Heals(good().Copy, blank.Copy, WhichFiles{}, &sealed))
	assert.Equal(t, WhichFiles{SB: true}, Heals(good().Copy, noSB.Copy, WhichFiles{}, &sealed))
	assert.Equal(t, WhichFiles{NB: true}, Heals(good().Copy, good(damaged).Copy, WhichFiles{NB: true}, nil))
	assert.Zero(t, Heals(good().Copy, good(noNetworks).Copy, WhichFiles{}, &sealed), "a vouched copy")
	assert.Zero(t, Heals(good(foreign).Copy, blank.Copy, WhichFiles{}, &sealed), "from another lineage")
	assert.Zero(t, Heals(good().Copy, good(foreign).Copy, WhichFiles{}, &sealed), "a foreign copy with data")
	assert.Zero(t, Heals(good(stamp(3, 2)).Copy, good(damaged).Copy, WhichFiles{NB: true}, &sealed), "from before the damage")
	assert.Zero(t, Heals(good(damaged).Copy, blank.Copy, WhichFiles{}, &sealed), "from a damaged copy")
	assert.Zero(t, Heals(good().Copy, good(foreign, damaged).Copy, WhichFiles{SB: true}, &sealed), "beside another cloud's NB")
	assert.Zero(t, Heals(good().Copy, good().Copy, WhichFiles{NB: true}, &sealed), "a file of a vouched copy")
}

// The texts are those of format 1, which every later release must read.
func TestFormatOne(t *testing.T) {
	const counts = `"counts":{"switches":20,"routers":2,"ports":2000,"datapaths":22,"bindings":2000}`
	const lineages = `"lineages":{"nb":"nb-of-the-cloud","sb":"sb-of-the-cloud"}`
	const witnessText = `{"v":1,` + lineages + `,"term":3,"master":"a","address":"fd00::1","floor":"3.2","seal":"3.5",` + counts + `}`
	const times = `"changed":"2026-01-01T11:00:00Z","waiting_since":"2026-01-01T12:00:00Z"`
	const reportText = `{"v":1,` + lineages + `,"stamp":"3.5",` + counts + `,"digest":"same",` + times + `}`
	want := sealed
	want.Address = netip.MustParseAddr("fd00::1")

	witness, err := ParseWitness(witnessText)
	require.NoError(t, err)
	assert.Equal(t, want, witness)
	assert.JSONEq(t, witnessText, want.Encode())

	report, err := ParseReport(reportText)
	require.NoError(t, err)
	assert.Equal(t, good(), report)
	assert.JSONEq(t, reportText, good().Encode())
	assert.JSONEq(t, `{"v":1,"node":"a","copy":"c"}`, Acceptance{Node: "a", Copy: "c"}.Encode())

	_, err = ParseWitness(`{"later":true,` + witnessText[1:])
	assert.NoError(t, err, "an added member")
}

func TestUnreadableWitnessIsAnError(t *testing.T) {
	for _, text := range []string{"", "junk", "null", "{}", `{"v":1}`, `{"v":1,"term":"x"}`} {
		_, err := ParseWitness(text)
		assert.Error(t, err, text)
	}
	_, err := ParseWitness(`{"v":2,"term":"anything"}`)
	assert.ErrorIs(t, err, versioned.ErrNewer)
}
