package undo_test

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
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
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// tenant has two switches with two ports each, a group of all ports with an ACL, and DHCP options.
func tenant(t *testing.T) (s *journaltest.Server, nbctl func(string) string) {
	s = journaltest.Start(t, false)
	nbctl = func(line string) string {
		return testenv.Run(t, "ovn-nbctl", append([]string{"--db=unix:" + s.Socket, "--bare"}, strings.Fields(line)...)...)
	}
	nbctl("ls-add a -- ls-add b -- lsp-add a a1 -- lsp-add a a2 -- lsp-add b b1 -- lsp-add b b2 -- " +
		"set Logical_Switch b external_ids:neutron\\:network_name=blue")
	nbctl("pg-add group a1 a2 b1 b2")
	nbctl("acl-add group to-lport 1 ip4 drop")
	nbctl("lsp-set-dhcpv4-options a1 " + nbctl("create DHCP_Options cidr=10.0.0.0/24"))
	return s, nbctl
}

func comingBack(p undo.Plan) (text string) {
	for _, table := range p.Tables {
		text += fmt.Sprintf("%d %s, ", table.ComesBack, table.Table)
	}
	return strings.TrimSuffix(text, ", ")
}

func TestOnlyBringsWhatTheChosenRowsNeedAndTheRestCanFollow(t *testing.T) {
	s, nbctl := tenant(t)
	before, window := s.Dump(), undo.Window{Since: journaltest.Moment()}
	nbctl("pg-del group")
	nbctl("--all destroy DHCP_Options")
	nbctl("ls-del a -- ls-del b")

	for only, want := range map[string]string{
		"a1":           "1 ACL, 1 DHCP_Options, 1 Logical_Switch, 1 Logical_Switch_Port, 1 Port_Group",
		"blue":         "1 ACL, 1 Logical_Switch, 2 Logical_Switch_Port, 1 Port_Group",
		"group":        "1 ACL, 1 Port_Group",
		"dhcp_options": "1 DHCP_Options",
		"nothing":      "",
	} {
		assert.Equal(t, want, comingBack(plan(t, s, window, only)), only)
	}
	require.NoError(t, plan(t, s, window, "a1").Apply(t.Context(), s.Conn(), ovn.NB))
	require.NoError(t, plan(t, s, window).Apply(t.Context(), s.Conn(), ovn.NB))
	assert.Empty(t, repairtest.Differences(before, s.Dump()))
}

func TestRowsThatCannotComeBackAreListedWithTheCause(t *testing.T) {
	s, nbctl := tenant(t)
	window := undo.Window{Since: journaltest.Moment()}
	nbctl("ls-del a -- lsp-del b1")
	window.Until = journaltest.Moment()
	nbctl("ls-add c -- lsp-add c a1 -- ls-del b")

	var causes []string
	for _, row := range plan(t, s, window).Conflicts {
		causes = append(causes, fmt.Sprintf("%s: %.17s", row.Name, row.Why))
	}

	assert.Equal(t, []string{"a1: its name is taken", "b1: the row that held"}, causes)
}

// Neutron's maintenance task does this after a wipe.
func TestRowsThatAClientHasMadeAnewGetWhatTheDeletedOnesHeld(t *testing.T) {
	const router = "lr-add r -- lrp-add r outer 02:00:00:00:00:01 203.0.113.2/24 -- " +
		"lr-nat-add r snat 203.0.113.2 10.0.0.0/24 -- lr-route-add r 0.0.0.0/0 203.0.113.1"
	for _, isWithinWindow := range []bool{true, false} {
		s, nbctl := tenant(t)
		nbctl(router + " -- lrp-add r inner 02:00:00:00:00:02 10.0.0.1/24 -- lr-nat-add r dnat_and_snat 203.0.113.9 10.0.0.9")
		nbctl("lrp-set-gateway-chassis outer compute -- pg-add other a2")
		before, window := s.Dump(), undo.Window{Since: journaltest.Moment()}
		nbctl("pg-del group -- pg-del other -- ls-del a -- ls-del b -- lr-del r")
		if !isWithinWindow {
			window.Until = journaltest.Moment()
		}
		nbctl(router + " -- ls-add a -- lsp-add a a2 -- pg-add group")

		p := plan(t, s, window)
		require.NoError(t, p.Apply(t.Context(), s.Conn(), ovn.NB))

		assert.Empty(t, p.Conflicts)
		assert.Len(t, p.Replaced, 7, "a, a2, the group, and the router with a port, a route and a NAT rule")
		after := s.Dump()
		for table := range before.Schema.Tables {
			assert.Equal(t, before.Count(table), after.Count(table), table)
		}
		assert.Contains(t, nbctl("lsp-list a"), "(a1)")
		assert.Contains(t, nbctl("lr-nat-list r"), "10.0.0.9")
		assert.Contains(t, nbctl("lrp-get-gateway-chassis outer"), "compute")
		assert.Contains(t, nbctl("acl-list group"), "drop")
		for group, port := range map[string]string{"group": "a1", "other": "a2"} {
			assert.Contains(t, nbctl("get Port_Group "+group+" ports"), strings.TrimSpace(nbctl("get Logical_Switch_Port "+port+" _uuid")))
		}
		again := plan(t, s, window)
		assert.Zero(t, again.Rows+again.Links, "a second run")
	}
}

func TestWriteAfterThePlanLeavesNothingHalfDone(t *testing.T) {
	for _, write := range []string{"ls-add a", "ls-del b", "lsp-add b a1"} {
		s, nbctl := tenant(t)
		window := undo.Window{Since: journaltest.Moment()}
		nbctl("ls-del a -- lsp-del b1")
		p := plan(t, s, window)
		nbctl(write)
		before := s.Dump()

		assert.ErrorContains(t, p.Apply(t.Context(), s.Conn(), ovn.NB), "nothing was changed", write)
		assert.Empty(t, ovsdb.Diff(before, s.Dump()), write)
	}
}

func TestRowThatIsDeletedAfterAnUndoStaysDeleted(t *testing.T) {
	s, nbctl := tenant(t)
	window := undo.Window{Since: journaltest.Moment()}
	nbctl("ls-del a")
	window.Until = journaltest.Moment()
	require.NoError(t, plan(t, s, window).Apply(t.Context(), s.Conn(), ovn.NB))
	nbctl("lsp-del a1")

	assert.Zero(t, plan(t, s, window).Rows)
}

func TestServerThatTakesNoUUIDIsNamed(t *testing.T) {
	// This is what OVS 2.11 answers: to a delete, and then to an insert with a member that it does not know.
	socket := filepath.Join(testenv.Dir(t), "old.sock")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			const refusal = `[{"error":"syntax error","details":"Member 'uuid' is present but not allowed here."},null]`
			for i, result := range []string{`[{"count":0}]`, refusal} {
				_, _ = conn.Read(make([]byte, 4096))
				fmt.Fprintf(conn, `{"id":%d,"result":%s,"error":null}`, i+1, result)
			}
		}
	}()
	conn, err := ovsdb.Dial(t.Context(), "unix", socket, nil)
	require.NoError(t, err)
	defer conn.Close()

	assert.ErrorIs(t, undo.Check(t.Context(), conn, ovn.NB), undo.ErrOldServer)
	assert.NoError(t, undo.Check(t.Context(), journaltest.Start(t, true).Conn(), ovn.NB))
}

func TestLossIsUndoneWholeThoughTheClockWentBackDuringIt(t *testing.T) {
	s, nbctl := tenant(t)
	before := s.Dump()
	nbctl("ls-del a")
	nbctl("ls-del b")
	// The same log, with an hour added to the date of the last record but one.
	lines := strings.Split(testenv.ReadFile(t, s.Journal.Path()), "\n")
	ahead := fmt.Sprint(`"_date":`, time.Now().Add(time.Hour).UnixMilli())
	lines[len(lines)-4] = regexp.MustCompile(`"_date":\d+`).ReplaceAllString(lines[len(lines)-4], ahead)
	var text strings.Builder
	for i := 1; i < len(lines); i += 2 {
		text.WriteString(testenv.Record(lines[i]))
	}
	openLogs := history.FileOpener(testenv.WriteFile(t, s.Journal.Path()+".redated", text.String()))
	log, err := undo.Read(t.Context(), openLogs, time.Time{}, undo.Window{})
	require.NoError(t, err)
	require.Len(t, log.Open(), 1)

	require.NoError(t, planOf(t, s, log.Of(log.Find(log.Open()[0]))).Apply(t.Context(), s.Conn(), ovn.NB))

	assert.Empty(t, repairtest.Differences(before, s.Dump()))
}

func TestAddressThatAnOlderPortHasGotSinceIsAConflict(t *testing.T) {
	s, nbctl := tenant(t)
	nbctl("lsp-set-addresses a1 02:00:00:00:00:01")
	window := undo.Window{Since: journaltest.Moment()}
	nbctl("lsp-del a1")
	nbctl("lsp-set-addresses a2 02:00:00:00:00:01")

	p := plan(t, s, window)

	require.Len(t, p.Conflicts, 1)
	assert.Contains(t, p.Conflicts[0].Why, "its address 02:00:00:00:00:01 is taken")
	assert.Zero(t, p.Rows)
}

func TestPortThatBecomesARoutersInterfaceIsNoLoss(t *testing.T) {
	s, nbctl := tenant(t)
	nbctl(`set Logical_Switch_Port a1 external_ids:neutron\:revision_number=1 -- lsp-set-addresses a1 02:00:00:00:00:01`)
	nbctl("lsp-set-type a1 router -- lsp-set-addresses a1 router")

	log, err := undo.Read(t.Context(), s.Journal.OpenLogs, time.Time{}, undo.Window{})

	require.NoError(t, err)
	assert.Empty(t, log.Open())
}
