package undo_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/undo"
)

func planOf(t *testing.T, s *journaltest.Server, work undo.Work) undo.Plan {
	live, err := work.Live(t.Context(), s.Conn(), ovn.NB)
	require.NoError(t, err)
	return work.Plan(live)
}

func plan(t *testing.T, s *journaltest.Server, window undo.Window, only ...string) undo.Plan {
	log, err := undo.Read(t.Context(), s.Journal.OpenLogs, window.Since, window)
	require.NoError(t, err)
	return planOf(t, s, log.Within().Only(only))
}

var seeds = flag.Int("seeds", 2, "how many times each fault is played")

// twins is a server that suffers a fault, and one that gets only the tenants' work.
type twins struct {
	t          *testing.T
	s, without *journaltest.Server
	cloud      *repairtest.Cloud
	moments    map[time.Time]*ovsdb.Database
}

// call passes over one that needs a row which the fault has taken, as Neutron would fail it.
func (p twins) call(step repairtest.Step) {
	if _, err := p.s.Conn().Transact(p.t.Context(), ovn.NB.Name(), step.Operations...); err != nil {
		require.ErrorContains(p.t, err, "timed out")
		return
	}
	p.without.Transact(step.Operations...)
	step.Done()
}

func (p twins) work(most int) {
	for range p.cloud.Choose(most) {
		p.call(p.cloud.Work())
		switch p.cloud.Choose(30) {
		case 0:
			p.s.Compact()
			fallthrough
		case 1:
			p.moments[journaltest.Moment()] = p.s.Dump()
		}
	}
}

func TestUndoOfAnyFaultLeavesTheTenantsWorkAloneAndAnyMomentIsRebuilt(t *testing.T) {
	for i, fault := range repairtest.Faults {
		for seed := range *seeds {
			t.Run(fmt.Sprint(fault.Name, "/", seed), func(t *testing.T) {
				t.Parallel()
				cloud := &repairtest.Cloud{Choose: rand.New(rand.NewPCG(uint64(seed), uint64(i))).IntN}
				p := twins{t, journaltest.Start(t, seed%2 == 1), journaltest.Start(t, false), cloud, map[time.Time]*ovsdb.Database{}}
				p.without.StopRecording()
				p.playAndUndo(fault)
			})
		}
	}
}

func (p twins) playAndUndo(fault repairtest.Fault) {
	t, s := p.t, p.s
	p.cloud.Build(p.call)
	p.work(30)
	for _, operations := range fault.Steps(p.cloud) {
		s.Transact(operations...)
		p.work(15)
	}
	p.work(30)
	log, err := undo.Read(t.Context(), s.Journal.OpenLogs, time.Time{}, undo.Window{})
	require.NoError(t, err)
	open := slices.DeleteFunc(log.Open(), func(r history.Recorded) bool { return !r.IsCertain })
	require.Len(t, open, 1)

	require.NoError(t, planOf(t, s, log.Of(log.Find(open[0]))).Apply(t.Context(), s.Conn(), ovn.NB))

	require.Empty(t, repairtest.Differences(p.without.Dump(), s.Dump()))
	log, err = undo.Read(t.Context(), s.Journal.OpenLogs, time.Time{}, undo.Window{})
	require.NoError(t, err)
	assert.Empty(t, planOf(t, s, log.Of(log.Find(open[0]))).Changes, "a second run")
	for at, want := range p.moments {
		got, choice, err := history.StateAt(t.Context(), s.Journal.OpenLogs, at, ovsdb.KeepAll)
		require.NoError(t, err)
		require.Nil(t, choice.Gap)
		require.Empty(t, repairtest.Differences(want, got.Database), "at %v", at)
	}
}

func TestTenantsWorkAloneIsNoCertainLoss(t *testing.T) {
	s := journaltest.Start(t, false)
	cloud := &repairtest.Cloud{Choose: rand.New(rand.NewPCG(1, 1)).IntN}
	call := func(step repairtest.Step) {
		s.Transact(step.Operations...)
		step.Done()
	}
	cloud.Build(call)
	for range 2000 {
		call(cloud.Work())
	}

	log, err := undo.Read(t.Context(), s.Journal.OpenLogs, time.Time{}, undo.Window{})

	require.NoError(t, err)
	for _, r := range log.Open() {
		assert.False(t, r.IsCertain, r.Deleted())
	}
}

func TestLostWritesComeBackBesideLaterWork(t *testing.T) {
	for _, isForkKnown := range []bool{true, false} {
		s, nbctl := tenant(t)
		fork := s.Dump()
		nbctl("lsp-add a lost -- lsp-del b1 -- lsp-set-addresses a1 02:00:00:00:00:01 -- " +
			"lsp-set-addresses a2 02:00:00:00:00:02 -- pg-del group")
		writes := ovsdb.Diff(fork, s.Dump())
		s.Transact(ovsdb.Undo(fork.Schema, ovsdb.Diff(s.Dump(), fork))...)
		nbctl("lsp-add a later -- lsp-set-addresses a2 02:00:00:00:00:03")

		p := planOf(t, s, undo.WorkOfLost(writes, isForkKnown, fork.Schema))
		require.NoError(t, p.Apply(t.Context(), s.Conn(), ovn.NB))

		assert.Regexp(t, `(?s)\(later\).*\(lost\)`, nbctl("lsp-list a"))
		assert.Contains(t, nbctl("lsp-get-addresses a1"), ":01")
		assert.Contains(t, nbctl("lsp-get-addresses a2"), ":03")
		assert.Equal(t, isForkKnown, !strings.Contains(nbctl("lsp-list b"), "(b1)"))
		assert.Equal(t, isForkKnown, nbctl("list Port_Group") == "")
		assert.True(t, slices.ContainsFunc(p.Conflicts, func(row undo.Row) bool { return row.Name == "a2" }), p.Conflicts)
	}
}

func TestOnlyTakesAProjectAnInstanceAnAddressAndAGroupThatStays(t *testing.T) {
	s := journaltest.Start(t, false)
	cloud := &repairtest.Cloud{}
	cloud.Build(func(step repairtest.Step) {
		s.Transact(step.Operations...)
		step.Done()
	})
	window := undo.Window{Since: journaltest.Moment()}
	s.Transact(ovsdb.Update("Port_Group", ovsdb.Where{{"name", "==", ovn.DropGroup}}, ovsdb.Columns{"acls": []any{"set", []any{}}}))
	s.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))

	for only, want := range map[string]int{"project1": 18, "instance5": 1, "10.0.1.5": 1} {
		ports := slices.DeleteFunc(plan(t, s, window, only).Changes, func(row undo.Row) bool { return row.Instance == "" })
		assert.Len(t, ports, want, only)
	}
	assert.Equal(t, "2 ACL", comingBack(plan(t, s, window, ovn.DropGroup)))
}

func TestOnlyMemberOfASetThatMayNotBeEmptyIsReplaced(t *testing.T) {
	s, nbctl := tenant(t)
	nbctl("meter-add m drop 10 kbps")
	fork := s.Dump()
	nbctl("--id=@band create Meter_Band action=drop rate=20 -- set Meter m bands=@band")
	writes := ovsdb.Diff(fork, s.Dump())
	s.Transact(ovsdb.Undo(fork.Schema, ovsdb.Diff(s.Dump(), fork))...)

	require.NoError(t, planOf(t, s, undo.WorkOfLost(writes, true, fork.Schema)).Apply(t.Context(), s.Conn(), ovn.NB))

	assert.Equal(t, "20\n", nbctl("--columns=rate list Meter_Band"))
}
