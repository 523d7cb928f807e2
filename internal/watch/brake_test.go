package watch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal/journaltest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/repairtest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// braked is a real NB, SB and northd, watched with default settings.
type braked struct {
	*journaltest.Server
	t         *testing.T
	sb        daemon.Server
	sbControl string
	cloud     *repairtest.Cloud
}

func startBraked(t *testing.T, seed uint64) braked {
	s := journaltest.Start(t, false)
	socket, control := testenv.Serve(t, testenv.Create(t, s.Journal.Paths()[ovn.SB], testenv.SBSchema))
	b := braked{s, t, daemon.Server{DB: ovn.SB, Socket: socket}, control, &repairtest.Cloud{Choose: rand.New(rand.NewPCG(seed, 0)).IntN}}
	northd := exec.CommandContext(t.Context(), "ovn-northd",
		"--ovnnb-db=unix:"+s.Socket, "--ovnsb-db=unix:"+socket, "--unixctl="+socket+".northd")
	require.NoError(t, northd.Start())
	t.Cleanup(func() { _ = northd.Wait() })

	nb := databaseOf(s)
	nb.Retention, nb.Brake = s.Retention, &brake.Brake{Socket: func() string { return socket }, Node: nb.Node, Log: s.Log}
	sb := nb
	sb.Journal.DB = ovn.SB
	b.cloud.Build(b.call)
	b.ctl("sb", "chassis-add", "compute", "geneve", "192.0.2.1")
	b.bind()
	inBackground(t, func(ctx context.Context) { Watch(ctx, nb, sb) })
	require.Eventually(t, func() bool { return brake.IsArmed(s.Journal) }, time.Minute, 10*time.Millisecond)
	return b
}

func (b braked) ctl(db string, args ...string) string {
	socket := map[string]string{"nb": b.Socket, "sb": b.sb.Socket}[db]
	return testenv.Run(b.t, "ovn-"+db+"ctl", append([]string{"--timeout=60", "--bare", "--db=unix:" + socket}, args...)...)
}

func (b braked) call(step repairtest.Step) {
	if _, err := b.Conn().Transact(b.t.Context(), ovn.NB.Name(), step.Operations...); err == nil {
		step.Done()
	}
}

// bind waits for northd, and then does what a hypervisor does.
func (b braked) bind() {
	b.ctl("nb", "--wait=sb", "sync")
	chassis := strings.TrimSpace(b.ctl("sb", "get", "Chassis", "compute", "_uuid"))
	claim := ovsdb.Update("Port_Binding", ovsdb.Where{{"type", "==", ""}}, ovsdb.Columns{"chassis": ovsdb.Ref(chassis), "up": true})
	_, err := b.sb.Transact(b.t.Context(), claim)
	require.NoError(b.t, err)
	b.ctl("nb", "--wait=sb", "sync")
}

func (b braked) state() brake.State {
	state, err := daemon.Inquire(b.t.Context(), b.sb.Socket, func(sb *ovsdb.Conn, ctx context.Context) (brake.State, error) {
		return brake.Read(ctx, sb)
	})
	assert.NoError(b.t, err)
	return state
}

func (b braked) awaitRevert() {
	b.t.Helper()
	require.Eventually(b.t, func() bool { return b.state().Hold != nil && b.state().Hold.IsSettled() }, 20*time.Second, 10*time.Millisecond)
	require.True(b.t, b.state().Hold.Reverted, b.state().Hold.Outcome())
}

// served lists what SB gives the hypervisors: each flow of each datapath, and the members of each set.
func (b braked) served() (lines []string) {
	sb, err := daemon.Inquire(b.t.Context(), b.sb.Socket, func(sb *ovsdb.Conn, ctx context.Context) (*ovsdb.Database, error) {
		return sb.Dump(ctx, ovn.SB.Name())
	})
	require.NoError(b.t, err)
	for _, flow := range sb.Rows("Logical_Flow") {
		id, _ := ovsdb.ParseUUID(flow.Get("logical_dp_group").Text())
		group, _ := sb.Row("Logical_DP_Group", id)
		for datapath := range (group.Get("datapaths") + flow.Get("logical_datapath")).Elements() {
			lines = append(lines, fmt.Sprint("flow ", datapath,
				flow.Get("pipeline"), flow.Get("table_id"), flow.Get("priority"), flow.Get("match"), flow.Get("actions")))
		}
	}
	memberColumns := map[string]string{
		"Port_Group": "ports", "Address_Set": "addresses", "Multicast_Group": "ports", "Load_Balancer": "vips",
	}
	for table, column := range memberColumns {
		for _, row := range sb.Rows(table) {
			for member := range row.Get(column).Elements() {
				lines = append(lines, fmt.Sprint(table, " ", row.Get("name"), " ", member))
			}
		}
	}
	for _, row := range sb.Rows("Port_Binding") {
		line := fmt.Sprint("binding ", row.Get("logical_port"), " ", row.Get("mac"), row.Get("chassis"), row.Get("ha_chassis_group"))
		line += " peer " + row.Get("options").Get("peer")
		lines = append(lines, line)
	}
	return lines
}

func lacking(want, got []string) []string {
	slices.Sort(got)
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool {
		_, isThere := slices.BinarySearch(got, line)
		return isThere
	})
}

// The tenants' work comes right before the fault, so that SB's log has both within the time that the brake looks at.
func TestHoldKeepsAllThatSBHadBeforeAnyFaultByDefault(t *testing.T) {
	for i, fault := range repairtest.Faults {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			b := startBraked(t, uint64(i))
			for range 15 {
				b.call(b.cloud.Work())
			}
			b.bind()
			before := b.served()

			for _, operations := range fault.Steps(b.cloud) {
				b.Transact(operations...)
			}
			b.awaitRevert()

			after := b.served()
			assert.Empty(t, lacking(before, after), "gone")
			assert.Empty(t, lacking(after, before), "new")
		})
	}
}

func TestHoldKeepsRoutersJoinedToTheirSwitchesJustAfterNeutronHasWrittenThem(t *testing.T) {
	b := startBraked(t, 1)
	b.Transact(ovsdb.SetKey("Logical_Router_Port", ovsdb.Where{}, "external_ids", ovn.RevisionKey, "2"))
	b.bind()
	before := b.served()

	b.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
	b.awaitRevert()

	assert.Empty(t, lacking(before, b.served()))
}

func TestHoldKeepsEveryBindingWhileTenantsWork(t *testing.T) {
	for i, fault := range repairtest.Faults {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			b := startBraked(t, uint64(i))
			bound := b.cloud.PortNames()

			for _, operations := range append(fault.Steps(b.cloud), nil) {
				for range 3 {
					b.call(b.cloud.Work())
				}
				b.Transact(operations...)
			}
			b.awaitRevert()

			kept := strings.Fields(b.ctl("sb", "--columns=logical_port", "find", "Port_Binding", "chassis!=[]"))
			deleted := lacking(bound, b.cloud.PortNames())
			assert.Empty(t, lacking(lacking(bound, deleted), kept))
		})
	}
}

func TestRevertKeepsTheWorkBetweenTheStepsOfASlowLoss(t *testing.T) {
	t.Parallel()
	b := startBraked(t, 1)
	b.ctl("nb", "ls-add", "small", "--", "lsp-add", "small", "early",
		"--", "set", "Logical_Switch_Port", "early", `external_ids:"neutron:revision_number"=1`)
	b.ctl("nb", "acl-add", "neutron-1", "to-lport", "1002", "tcp.dst == 2222", "allow-related")
	b.bind()
	before := b.served()
	isOfRule := func(line string) bool { return strings.Contains(line, "tcp.dst == 2222") }
	require.True(t, slices.ContainsFunc(before, isOfRule))

	b.ctl("nb", "--wait=sb", "ls-del", "small")
	b.ctl("nb", "--wait=sb", "acl-del", "neutron-1", "to-lport", "1002", "tcp.dst == 2222")
	b.ctl("nb", "--wait=sb", "ls-add", "new", "--", "lsp-add", "new", "innocent",
		"--", "lsp-set-addresses", "innocent", "02:00:00:00:09:09")
	b.bind()
	testenv.Run(t, "ovs-appctl", "-t", b.sbControl, "ovsdb-server/compact")
	between := b.served()
	b.ctl("nb", "ls-del", "neutron-1")
	b.awaitRevert()

	after := b.served()
	assert.Empty(t, lacking(between, after))
	assert.False(t, slices.ContainsFunc(after, isOfRule), "the revoked rule")
	assert.Empty(t, lacking(slices.DeleteFunc(before, isOfRule), after))
}

func TestHoldKeepsNeutronsAgentsAndOctaviasMembersAlive(t *testing.T) {
	t.Parallel()
	b := startBraked(t, 1)
	b.ctl("nb", "lb-add", "checked", "10.0.9.9:80", "10.0.1.5:80", "--", "ls-lb-add", "neutron-1", "checked")
	b.ctl("nb", "--id=@c", "create", "Load_Balancer_Health_Check", `vip="10.0.9.9:80"`,
		"--", "set", "Load_Balancer", "checked", "health_check=@c", `ip_port_mappings:"10.0.1.5"="port5:10.0.0.2"`)
	b.bind()
	monitor := strings.TrimSpace(b.ctl("sb", "--columns=_uuid", "list", "Service_Monitor"))
	b.ctl("sb", "set", "Service_Monitor", monitor, "status=online")

	b.Transact(ovsdb.Delete("Logical_Switch", ovsdb.Where{}), ovsdb.Delete("Load_Balancer", ovsdb.Where{}))
	b.awaitRevert()
	b.ctl("nb", "set", "NB_Global", ".", "nb_cfg=1000")

	assert.Equal(t, "online\n", b.ctl("sb", "get", "Service_Monitor", monitor, "status"))
	hasReachedSB := func() bool { return b.ctl("sb", "get", "SB_Global", ".", "nb_cfg") == "1000\n" }
	assert.Eventually(t, hasReachedSB, time.Minute, 10*time.Millisecond)
}

func TestWipeOfSBIsLogged(t *testing.T) {
	t.Parallel()
	b := startBraked(t, 1)

	b.ctl("sb", "--all", "destroy", "Port_Binding")

	isLogged := func() bool { return strings.Contains(b.Log.String(), "Port_Binding whose ports NB still has") }
	assert.Eventually(t, isLogged, time.Minute, 10*time.Millisecond)
	assert.Nil(t, b.state().Hold)
}
