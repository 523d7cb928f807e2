package pacemaker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

const (
	clone  = `<master id="db-master"><primitive id="db" class="ocf" provider="ovn" type="ovndb-servers"/></master>`
	bundle = `<bundle id="b"><docker image="i" replicas="3" masters="1"/><primitive id="db" type="ovndb-servers"/></bundle>`
	online = `in_ccm="true" crmd="online" expected="member"`
)

type cibParts struct{ properties, nodes, resources, constraints, status string }

func (p cibParts) view(t *testing.T) View {
	if p.nodes == "" {
		p.nodes = `<node uname="a"/><node uname="b"/><node uname="c"/>`
	}
	cib, err := ParseCIB(fmt.Appendf(nil, `<cib have-quorum="1"><configuration>`+
		`<crm_config><cluster_property_set>%s</cluster_property_set></crm_config>
		<nodes>%s</nodes><resources>%s</resources><constraints>%s</constraints></configuration><status>%s</status></cib>`,
		p.properties, p.nodes, p.resources, p.constraints, p.status))
	require.NoError(t, err)
	return cib.View("db")
}

func pair(name, value string) string {
	return fmt.Sprintf(`<nvpair name="%s" value='%s'/>`, name, value)
}

// history takes operations as "action call-id rc interval". The call-id of a pending one is -1.
func history(node, resource string, operations ...string) string {
	var ops string
	for _, operation := range operations {
		f, status := strings.Fields(operation), "0"
		if f[1] == "-1" {
			status = pending
		}
		ops += fmt.Sprintf(`<lrm_rsc_op operation=%q call-id=%q rc-code=%q interval=%q op-status=%q/>`, f[0], f[1], f[2], f[3], status)
	}
	return fmt.Sprintf(`<node_state uname=%q %s>`+
		`<lrm><lrm_resources><lrm_resource id=%q>%s</lrm_resource></lrm_resources></lrm></node_state>`,
		node, online, resource, ops)
}

func TestRoleIsThatOfTheLatestOperation(t *testing.T) {
	for role, histories := range map[Role][][]string{
		Promoted: {{"promote 7 0 0", "monitor 9 8 10000"}, {"monitor 1 8 0"}},
		Unpromoted: {
			{"monitor 9 8 10000", "demote 12 0 0"},
			{"monitor 9 0 30000", "promote -1 193 0"},
			{"monitor 9 8 10000", "stop -1 193 0"},
		},
		Stopped: {{}, {"monitor 1 7 0"}, {"monitor 9 9 10000", "stop 12 0 0"}, {"monitor 9 8 10000", "start -1 193 0"}},
		Failed:  {{"monitor 9 8 10000", "monitor 9 7 10000"}, {"promote 7 1 0"}},
	} {
		for _, operations := range histories {
			parts := cibParts{resources: clone, status: history("a", "db:0", operations...)}
			assert.Equal(t, role, parts.view(t).Hosts["a"].Role, operations)
		}
	}
}

func TestMasterOfABundleIsTheHostOfItsContainer(t *testing.T) {
	view := cibParts{resources: bundle, status: history("a", "b-docker-2", "start 3 0 0") + history("b", "b-docker-0", "start 3 0 0") +
		history("b-2", "db", "start 2 0 0") + history("b-0", "db", "promote 4 0 0")}.view(t)

	assert.EqualValues(t, "b", view.Master())
	assert.Equal(t, Unpromoted, view.Hosts["a"].Role)
	assert.Len(t, view.Hosts, 3)
}

func TestOnlyNodesThatMayStillComeAreAwaited(t *testing.T) {
	view := cibParts{
		resources: clone,
		nodes: `<node uname="starting"/><node uname="unseen"/><node uname="lost"/>` +
			`<node uname="fenced"/><node uname="shell"/><node uname="banned"/>
			<node uname="hypervisor" type="remote"/>` +
			`<node uname="standby"><instance_attributes>` + pair("standby", "on") + `</instance_attributes></node>`,
		constraints: `<rsc_location rsc="db-master" node="banned" score="-INFINITY"/>` +
			`<rsc_location rsc="db-master" role="Master" node="starting" score="-INFINITY"/>`,
		status: `<node_state uname="starting" in_ccm="1700000000" crmd="1700000001"/>` +
			`<node_state uname="lost" in_ccm="false" crmd="offline" expected="member"/>
			<node_state uname="fenced" in_ccm="0" crmd="0" expected="down"/>
			<node_state uname="shell" ` + online + `><transient_attributes><instance_attributes>` +
			pair("master-db", "5") + `</instance_attributes></transient_attributes></node_state>`,
	}.view(t)

	assert.Equal(t, map[guard.Node]guard.Silence{
		"starting": guard.MayCome, "unseen": guard.MayCome, "lost": guard.MayCome,
		"fenced": guard.Gone, "standby": guard.Gone, "shell": guard.Unguarded,
	}, view.Election().Silent)
	assert.True(t, view.Hosts["starting"].Online)
}

func TestTripleOsRuleLimitsTheElectorate(t *testing.T) {
	role := `<instance_attributes>` + pair("ovn-dbs-role", "true") + `</instance_attributes>`
	view := cibParts{
		resources: bundle, nodes: `<node uname="a">` + role + `</node><node uname="galera"/>`,
		constraints: `<rsc_location rsc="b" resource-discovery="exclusive"><rule score="0">
			<expression attribute="ovn-dbs-role" operation="eq" value="true"/></rule></rsc_location>`,
	}.view(t)

	assert.Equal(t, map[guard.Node]guard.Silence{"a": guard.MayCome}, view.Election().Silent)
}

func TestNobodyIsAwaitedOnceEveryReplicaHasReported(t *testing.T) {
	view := cibParts{resources: strings.Replace(bundle, `"3"`, `"2"`, 1)}.view(t)
	view.Reports = map[guard.Node]guard.Report{"a": {}, "b": {}}

	assert.Empty(t, view.Election().Silent)
}

func TestUnreadableWitnessIsAFaultAndNotAbsent(t *testing.T) {
	assert.NoError(t, cibParts{}.view(t).WitnessFault)
	assert.Error(t, cibParts{properties: pair("ovndb-witness", "")}.view(t).WitnessFault)
	assert.ErrorIs(t, cibParts{properties: pair("ovndb-witness", `{"v":2}`)}.view(t).WitnessFault, versioned.ErrNewer)
}

func TestReportSurvivesTheAttributeManager(t *testing.T) {
	stored := map[string]string{"junk": "not a report", "unset": ""}
	client := Client{Run: func(_ context.Context, _ string, args ...string) ([]byte, error) {
		if args[len(args)-2] == "-U" {
			assert.Contains(t, args, "-p", "a public attribute would abort the transition")
			stored[args[1]] = args[len(args)-1]
		} else if _, exists := stored[args[1]]; !exists {
			return nil, errors.New("exit status 105")
		}
		return fmt.Appendf(nil, "name=%q host=%q value=%q\n", args[3], args[1], stored[args[1]]), nil
	}}
	report := guard.Report{Copy: guard.Copy{Damage: "\"$`value++\n"}, Synced: true}

	require.NoError(t, client.SetReport(t.Context(), "a", &report))

	assert.Equal(t, map[guard.Node]guard.Report{"a": report}, client.Reports(t.Context(), []guard.Node{"a", "junk", "unset", "unknown"}))
}
