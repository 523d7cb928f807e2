package undo_test

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/undo"
)

// tenant has two switches with two ports each, a group of all ports with an ACL, and DHCP options.
func tenant(t *testing.T) (s *journaltest.Server, nbctl func(string) string) {
	s = journaltest.Start(t, false)
	nbctl = func(line string) string {
		return testenv.Run(t, "ovn-nbctl", append([]string{"--db=unix:" + s.Socket, "--bare"}, strings.Fields(line)...)...)
	}
	nbctl("ls-add a -- ls-add b -- lsp-add a a1 -- lsp-add a a2 -- lsp-add b b1 -- lsp-add b b2 -- set Logical_Switch b external_ids:neutron\\:network_name=blue")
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
	assert.Empty(t, tenantDifferences(before, s.Dump()))
}

func TestRowsThatCannotComeBackAreListedWithTheCause(t *testing.T) {
	s, nbctl := tenant(t)
	window := undo.Window{Since: journaltest.Moment()}
	nbctl("ls-del a -- lsp-del b1")
	window.Until = journaltest.Moment()
	nbctl("ls-add a -- ls-del b")

	var causes []string
	for _, row := range plan(t, s, window).Conflicts {
		causes = append(causes, fmt.Sprintf("%s: %.17s", row.Name, row.Why))
	}

	assert.Equal(t, []string{"a: its name is taken", "a1: the row that held", "a2: the row that held", "b1: the row that held"}, causes)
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
			for i, result := range []string{`[{"count":0}]`, `[{"error":"syntax error","details":"Member 'uuid' is present but not allowed here."},null]`} {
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
