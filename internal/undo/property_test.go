package undo_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/undo"
)

// client writes what Neutron does, with UUIDs of its own choice so that two servers can be given the same history.
type client struct {
	t    *rapid.T
	rows map[string][]ovsdb.UUID
}

func (c *client) insert(table string, row ovsdb.Columns) (ovsdb.UUID, ovsdb.Operation) {
	id := ovsdb.RandomUUID()
	text, err := json.Marshal(row)
	require.NoError(c.t, err)
	c.rows[table] = append(c.rows[table], id)
	return id, ovsdb.InsertAs(table, id, text)
}

// pick names a row that may have been deleted, in which case the operation does nothing.
func (c *client) pick(table string) string {
	if len(c.rows[table]) == 0 {
		return ovsdb.RandomUUID().String()
	}
	return c.rows[table][rapid.IntRange(0, len(c.rows[table])-1).Draw(c.t, table)].String()
}

func ref(id ovsdb.UUID) [2]string { return ovsdb.Ref(id.String()) }

// creation adds rows, and refers only to parents that the given client has made.
func (c *client) creation() []ovsdb.Operation {
	name := rand.Text()
	switch rapid.IntRange(0, 7).Draw(c.t, "creation") {
	case 0:
		_, insert := c.insert("Logical_Switch", ovsdb.Columns{"name": name})
		return []ovsdb.Operation{insert}
	case 1:
		_, insert := c.insert("Port_Group", ovsdb.Columns{"name": name})
		return []ovsdb.Operation{insert}
	case 2:
		_, insert := c.insert("DHCP_Options", ovsdb.Columns{"cidr": name})
		return []ovsdb.Operation{insert}
	case 3:
		id, insert := c.insert("ACL", ovsdb.Columns{"direction": "to-lport", "action": "drop", "match": name})
		return []ovsdb.Operation{insert, ovsdb.AddRef("Port_Group", ovsdb.Is(c.pick("Port_Group")), "acls", ref(id))}
	case 4:
		return []ovsdb.Operation{ovsdb.SetKey("Logical_Switch_Port", ovsdb.Is(c.pick("Logical_Switch_Port")), "external_ids", name[:1], name)}
	}
	id, insert := c.insert("Logical_Switch_Port", ovsdb.Columns{"name": name, "dhcpv4_options": ovsdb.Ref(c.pick("DHCP_Options"))})
	return []ovsdb.Operation{
		insert, ovsdb.AddRef("Logical_Switch", ovsdb.Is(c.pick("Logical_Switch")), "ports", ref(id)), ovsdb.AddRef("Port_Group", ovsdb.Is(c.pick("Port_Group")), "ports", ref(id)),
	}
}

// deletion may first change what it then deletes, and a set that loses a row by the server's doing.
func (c *client) deletion() (transactions [][]ovsdb.Operation) {
	switch kind := rapid.IntRange(0, 4).Draw(c.t, "deletion"); kind {
	case 3:
		port := c.pick("Logical_Switch_Port")
		return [][]ovsdb.Operation{
			{ovsdb.SetKey("Logical_Switch_Port", ovsdb.Is(port), "external_ids", "doomed", "yes")},
			{ovsdb.RemoveRef("Port_Group", ovsdb.Where{}, "ports", ovsdb.Ref(port))},
			{ovsdb.RemoveRef("Logical_Switch", ovsdb.Where{}, "ports", ovsdb.Ref(port))},
		}
	case 4:
		return [][]ovsdb.Operation{{
			ovsdb.RemoveRef("Port_Group", ovsdb.Where{}, "acls", ovsdb.Ref(c.pick("ACL"))), ovsdb.Delete("Logical_Switch", ovsdb.Is(c.pick("Logical_Switch"))),
		}}
	default:
		table := []string{"Logical_Switch", "Port_Group", "DHCP_Options"}[kind]
		return [][]ovsdb.Operation{{ovsdb.Delete(table, ovsdb.Is(c.pick(table)))}}
	}
}

// tenantDifferences passes over references to rows that are gone. OVS 3.1.0 keeps those in a row that changes in the same transaction.
func tenantDifferences(a, b *ovsdb.Database) (texts []string) {
	sound := func(db *ovsdb.Database, table, column string, row ovsdb.Row) ovsdb.Datum {
		value := row.Get(column)
		for to := range db.Schema.Tables[table].Columns[column].References(value) {
			if _, exists := db.Row(to.Table, to.ID); !exists {
				value = value.Without(to.Element)
			}
		}
		return value
	}
	for _, d := range ovsdb.Diff(a, b) {
		differs := slices.ContainsFunc(d.Columns, func(column string) bool { return sound(a, d.Table, column, d.A) != sound(b, d.Table, column, d.B) })
		if ovn.IsTenantTable(d.Table) && (differs || d.InA != d.InB) {
			texts = append(texts, fmt.Sprintf("%s %v: %s -> %s (%v, %v)", d.Table, d.ID, d.A.JSON(nil), d.B.JSON(nil), d.InA, d.InB))
		}
	}
	return texts
}

func plan(t require.TestingT, s *journaltest.Server, window undo.Window, only ...string) undo.Plan {
	ctx := s.T.Context()
	deletions, err := undo.Find(ctx, s.Journal.Source, window)
	require.NoError(t, err)
	now, err := undo.Live(ctx, s.Conn(), ovn.NB)
	require.NoError(t, err)
	return deletions.Plan(now, only)
}

// TestAnyMomentIsRebuiltAndAnyBurstIsUndone gives a second server the same history without the burst.
func TestAnyMomentIsRebuiltAndAnyBurstIsUndone(t *testing.T) {
	for name, clustered := range map[string]bool{"standalone": false, "clustered": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, without := journaltest.Start(t, clustered), journaltest.Start(t, false)
			without.StopRecording()
			undone, conflicts := 0, 0
			rapid.Check(t, func(rt *rapid.T) {
				rows, refused := playAndUndo(rt, s, without)
				undone, conflicts = undone+rows, conflicts+refused
			})
			t.Logf("%d rows came back, and %d were conflicts", undone, conflicts)
			assert.Positive(t, conflicts)
		})
	}
}

func playAndUndo(t *rapid.T, s, without *journaltest.Server) (rows, conflicts int) {
	moments := map[time.Time]*ovsdb.Database{}
	write := func(operations []ovsdb.Operation, servers ...*journaltest.Server) {
		for _, server := range servers {
			server.Transact(operations...)
		}
		switch rapid.IntRange(0, 30).Draw(t, "then") {
		case 7:
			s.Compact()
			fallthrough
		case 3, 11:
			moments[journaltest.Moment()] = s.Dump()
		}
	}
	write([]ovsdb.Operation{ovsdb.Delete("Logical_Switch", ovsdb.Where{}), ovsdb.Delete("Port_Group", ovsdb.Where{}), ovsdb.Delete("DHCP_Options", ovsdb.Where{})}, s, without)
	old, later := &client{t, map[string][]ovsdb.UUID{}}, &client{t, map[string][]ovsdb.UUID{}}
	for range rapid.IntRange(10, 50).Draw(t, "creations") {
		write(old.creation(), s, without)
	}
	if rapid.Bool().Draw(t, "an earlier deletion") {
		for _, operations := range old.deletion() {
			write(operations, s, without)
		}
	}

	window := undo.Window{Since: journaltest.Moment()}
	for range rapid.IntRange(1, 8).Draw(t, "deletions") {
		for _, operations := range old.deletion() {
			write(operations, s)
		}
		if rapid.Bool().Draw(t, "a creation among them") {
			write(later.creation(), s, without)
		}
	}
	window.Until = journaltest.Moment()
	for range rapid.IntRange(0, 10).Draw(t, "later creations") {
		write(later.creation(), s, without)
	}
	taken := takeAName(t, s, without, later)

	p := plan(t, s, window)
	require.NoError(t, p.Apply(s.T.Context(), s.Conn(), ovn.NB))

	var listed []string
	for _, conflict := range p.Conflicts {
		listed = append(listed, conflict.UUID)
	}
	require.Equal(t, taken, listed)
	require.Empty(t, tenantDifferences(without.Dump(), s.Dump()))
	again := plan(t, s, window)
	require.Zero(t, again.Rows+again.Links, "a second run")
	for at, want := range moments {
		got, choice, err := history.StateAt(s.T.Context(), s.Journal.Source, at, ovsdb.KeepAll)
		require.NoError(t, err)
		require.Nil(t, choice.Gap)
		require.Empty(t, tenantDifferences(want, got.Database), "at %v", at)
	}
	return p.Rows, len(p.Conflicts)
}

// takeAName may give a new port the name of one that the burst has deleted. The second server must give the old one up for that.
func takeAName(t *rapid.T, s, without *journaltest.Server, c *client) (taken []string) {
	now := s.Dump()
	for id, port := range without.Dump().Rows("Logical_Switch_Port") {
		if _, exists := now.Row("Logical_Switch_Port", id); !exists && rapid.Bool().Draw(t, "a name is taken") {
			namesake, insert := c.insert("Logical_Switch_Port", ovsdb.Columns{"name": port.Get("name").Text()})
			_, parent := c.insert("Logical_Switch", ovsdb.Columns{"name": rand.Text(), "ports": ref(namesake)})
			s.Transact(insert, parent)
			without.Transact(ovsdb.RemoveRef("Logical_Switch", ovsdb.Where{}, "ports", ref(id)), insert, parent)
			return []string{id.String()}
		}
	}
	return nil
}
