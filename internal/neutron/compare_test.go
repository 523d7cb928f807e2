package neutron_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/neutrontest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func state(t *testing.T, rows ...string) *ovsdb.Database {
	return repairtest.State(t, testenv.NBSchema, rows...)
}

func keys(pairs string) string { return `"external_ids": ["map", [` + pairs + `]]` }

func network(number, revision int) string {
	own := keys(fmt.Sprintf(`["neutron:revision_number", "%d"]`, revision))
	return fmt.Sprintf(`Logical_Switch %d {"name": "neutron-n%[1]d", %s}`, number, own)
}

func listed(c neutron.Comparison) (lines []string) {
	for _, d := range c.Differences {
		lines = append(lines, fmt.Sprint(d.State, " ", d.Subject.ID))
	}
	return lines
}

func TestSubjectOfEachKindOfRow(t *testing.T) {
	const revision = `["neutron:revision_number", "1"]`
	acl := func(match string) string {
		return fmt.Sprintf(`{"match": %q, %s}`, match, keys(`["neutron:security_group_rule_id", "r"]`))
	}
	rule := func(detail string) neutron.Subject {
		return neutron.Subject{Kind: neutron.Rule, ID: "r", Group: "g-1", Detail: detail}
	}
	schema := state(t).Schema
	for _, c := range []struct {
		table, row string
		want       neutron.Subject
	}{
		{"Logical_Switch", `{"name": "neutron-n"}`, neutron.Subject{Kind: neutron.Network, ID: "n"}},
		{"Logical_Switch", `{"name": "transit"}`, neutron.Subject{}},
		{"Logical_Switch_Port", `{"name": "p", ` + keys(revision) + `}`, neutron.Subject{Kind: neutron.Port, ID: "p"}},
		{"Logical_Switch_Port", `{"name": "by-hand"}`, neutron.Subject{}},
		{"Logical_Switch_Port", `{"name": "provnet-s"}`, neutron.Subject{Kind: neutron.Segment, ID: "s"}},
		{"Logical_Router_Port", `{"name": "lrp-p", ` + keys(revision) + `}`, neutron.Subject{Kind: neutron.RouterPort, ID: "p"}},
		{"Logical_Router_Port", `{"name": "lrp-transit"}`, neutron.Subject{}},
		{"Port_Group", `{"name": "neutron_pg_drop"}`, neutron.Subject{}},
		{"NAT", `{"type": "snat"}`, neutron.Subject{}},
		{
			"DHCP_Options", `{` + keys(`["subnet_id", "s"], ["port_id", "p"]`) + `}`,
			neutron.Subject{Kind: neutron.PortDHCP, ID: "p", Detail: "s"},
		},
		{
			"Load_Balancer", `{"name": "pf-floatingip-f-tcp-80", ` + keys(`["neutron:fip_id", "f"]`) + `}`,
			neutron.Subject{Kind: neutron.PortForwarding, ID: "f", Detail: "tcp-80"},
		},
		{"Load_Balancer", `{"name": "octavias", ` + keys(`["neutron:vip", "10.0.0.1"]`) + `}`, neutron.Subject{}},
		{
			"Address_Set", `{"name": "ag_a_1_ip6", ` + keys(revision) + `}`,
			neutron.Subject{Kind: neutron.AddressGroup, ID: "a-1", Detail: "ip6"},
		},
		{"ACL", `{` + keys(`["neutron:lport", "p"], ["neutron:security_group_rule_id", "r"]`) + `}`, neutron.Subject{}},
		{"ACL", acl("outport == @pg_g_1 && ip4 && ip4.src == $pg_g_1_ip4"), rule("")},
		{"ACL", acl("inport == @pg_g_1 && ip4 && ip4.dst == 10.0.0.0/8"), rule("egress 10.0.0.0/8   ")},
		{"ACL", acl("inport == @pg_g_1 && ip4 && ip4.dst == 10.0.0.0/8 && ip.proto == 47"), rule("egress 10.0.0.0/8 47  ")},
		{
			"ACL", acl("outport == @pg_g_1 && ip6 && ip6.src == fd00::/64 && udp && udp.dst >= 1 && udp.dst <= 9"),
			rule("ingress fd00::/64 17 1 9"),
		},
		{"ACL", acl("outport == @pg_g_1 && ip6 && ip6.src == ::/0 && icmp6 && icmp6.type == 3"), rule("ingress ::/0 1 3 ")},
	} {
		row, err := schema.ParseRow(c.table, []byte(c.row))
		require.NoError(t, err, c.row)

		got, isNeutrons := neutron.SubjectOf(c.table, row)

		if assert.Equal(t, c.want.ID != "", isNeutrons, c.row) && isNeutrons {
			assert.Equal(t, c.want, got)
		}
	}
}

func TestOnlyRevisionsOutsideNeutronsTwoAreDifferences(t *testing.T) {
	inv := neutron.NewInventory()
	var rows []string
	for revision := 1; revision <= 5; revision++ {
		rows = append(rows, network(revision, revision))
		id := neutron.ID(fmt.Sprint("n", revision))
		inv.Add(neutron.Subject{Kind: neutron.Network, ID: id}, neutron.Resource{Written: 2, Revision: 4})
	}

	c := neutron.Compare(inv, state(t, rows...))

	assert.Equal(t, []string{"behind n1", "ahead n5"}, listed(c))
	assert.Contains(t, c.Suspicion, "looks restored")
}

func TestNeutronsUnfinishedWorkIsNoDifferenceUntilItIsOld(t *testing.T) {
	inv := neutron.NewInventory()
	add := func(kind neutron.Kind, id neutron.ID, r neutron.Resource) {
		inv.Add(neutron.Subject{Kind: kind, ID: id}, r)
	}
	add(neutron.Group, "new", neutron.Resource{Written: neutron.Unwritten, Age: time.Minute})
	add(neutron.Rule, "of-new", neutron.Resource{Written: neutron.NoRevision, Parent: "new"})
	add(neutron.Port, "never-written", neutron.Resource{Written: neutron.Unwritten, Age: time.Hour})
	add(neutron.FloatingIP, "associating", neutron.Resource{Written: 1, Revision: 2, Idle: time.Second})
	add(neutron.FloatingIP, "associated", neutron.Resource{Written: 1, Revision: 2, Idle: time.Hour})
	add(neutron.Router, "just-tagged", neutron.Resource{Written: 1, Revision: 2})
	add(neutron.Router, "flavored", neutron.Resource{Need: neutron.Allowed})
	inv.AddDeleting("n1")

	c := neutron.Compare(inv, state(t, network(1, 1), network(2, 1)))

	assert.Equal(t, []string{"missing never-written", "missing just-tagged", "missing associated", "surplus n2"}, listed(c))
	assert.Equal(t, 4, c.Unfinished)
	assert.Empty(t, c.Suspicion)
}

func TestRowMayServeAResourceWithAnotherID(t *testing.T) {
	nb := state(t,
		`Logical_Switch 1 {"ports": <2 3>}`, `Logical_Switch_Port 2 {"name": "provnet-network"}`, `Logical_Switch_Port 3 {"name": "bare"}`,
		`Port_Group 4 {"acls": <5>}`,
		`ACL 5 {"direction": "to-lport", "action": "allow", `+keys(`["neutron:security_group_rule_id", "deleted"]`)+
			`, "match": "outport == @pg_g && ip4 && ip4.src == 192.0.2.0/24 && tcp && tcp.dst == 22"}`)
	inv := neutron.NewInventory()
	inv.Add(neutron.Subject{Kind: neutron.Segment, ID: "segment"}, neutron.Resource{Parent: "network"})
	inv.Add(neutron.Subject{Kind: neutron.Port, ID: "bare"}, neutron.Resource{})
	for id, port := range map[neutron.ID]string{"twin": "22", "triplet": "22", "other": "23"} {
		traffic := neutron.Traffic{IsIngress: true, Prefix: netip.MustParsePrefix("192.0.2.0/24"), Protocol: "6", Low: port, High: port}
		inv.Add(neutron.Subject{Kind: neutron.Rule, ID: id, Group: "g", Detail: traffic.Detail()}, neutron.Resource{Parent: "g"})
	}

	assert.Equal(t, []string{"missing other"}, listed(neutron.Compare(inv, nb)))
}

func TestNeutronIsSuspectOnlyIfItLacksMuch(t *testing.T) {
	var rows []string
	var ids []neutron.ID
	for i := 1; i <= 100; i++ {
		rows, ids = append(rows, network(i, 1)), append(ids, neutron.ID(fmt.Sprint("n", i)))
	}
	nb := state(t, rows...)
	for lacking, want := range map[int]string{0: "^$", 9: "^$", 10: "restored: it lacks 10 of the 100 rows", 100: "blank"} {
		var reader neutrontest.Memory
		reader.Mirror(nb)
		reader.Delete(ids[:lacking]...)
		inv, err := reader.Read(t.Context())
		require.NoError(t, err)

		assert.Regexp(t, want, neutron.Compare(inv, nb).Suspicion)
	}
}

func TestCheckReportsOnlyWhatEveryLookShows(t *testing.T) {
	whole, lacksOne, lacksBoth := state(t, network(1, 1), network(2, 1)), state(t, network(1, 1)), state(t)
	var reader neutrontest.Memory
	reader.Mirror(whole)
	for name, c := range map[string]struct {
		looks []*ovsdb.Database
		want  []string
	}{
		"no difference":    {[]*ovsdb.Database{whole}, nil},
		"a request":        {[]*ovsdb.Database{lacksOne, whole}, nil},
		"a slow request":   {[]*ovsdb.Database{lacksOne, lacksOne, whole}, nil},
		"a loss, and work": {[]*ovsdb.Database{lacksOne, lacksBoth, lacksBoth}, []string{"missing n2"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			looks := 0
			got, err := neutron.Check(t.Context(), &reader, func(context.Context) (*ovsdb.Database, error) {
				looks++
				return c.looks[looks-1], nil
			})

			require.NoError(t, err)
			assert.Equal(t, c.want, listed(got), name)
			assert.Len(t, c.looks, looks, name)
		})
	}
}

func TestCheckFailsIfNeutronDoesAtALaterLook(t *testing.T) {
	nb, down := state(t, network(1, 1)), errors.New("down")
	synctest.Test(t, func(t *testing.T) {
		var reader neutrontest.Memory
		_, err := neutron.Check(t.Context(), &reader, func(context.Context) (*ovsdb.Database, error) {
			reader.Fail(down)
			return nb, nil
		})

		assert.ErrorIs(t, err, down)
	})
}

func TestSettingFromANewerReleaseIsLeftAlone(t *testing.T) {
	path := testenv.WriteFile(t, filepath.Join(t.TempDir(), "neutron.json"), `{"v":2}`)

	_, err := neutron.LoadSetting(path)

	assert.ErrorContains(t, err, "newer")
	assert.ErrorContains(t, neutron.Setting{ConfigFiles: []string{"/a"}}.Save(path), "newer")
}
