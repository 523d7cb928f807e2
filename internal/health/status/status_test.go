package status

import (
	"errors"
	"net/netip"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// awkward is a node's name that would break a shell's or Prometheus's quoting.
const awkward = guard.Node("n\"2\\'; x\n")

func healthy() Evidence {
	head := guard.Head{Lineages: guard.Lineages{NB: "nb", SB: "sb"}}
	full := guard.Copy{Head: head, Counts: guard.Counts{Switches: 20, Ports: 2000, Datapaths: 20}}
	host := func(role pacemaker.Role) pacemaker.Host {
		return pacemaker.Host{Online: true, MayRun: true, Role: role}
	}
	view := pacemaker.View{
		Quorate: true, Witness: &guard.Witness{Lineages: full.Lineages},
		Hosts: map[guard.Node]pacemaker.Host{"n1": host(pacemaker.Promoted), awkward: host(pacemaker.Unpromoted)},
		Reports: map[guard.Node]guard.Report{
			"n1":    {Copy: full, Serves: true},
			awkward: {Copy: full, Follows: "n1", Synced: true, Link: netip.MustParseAddrPort("192.0.2.2:1")},
		},
	}
	disk := guard.Disk{State: guard.DiskOK}
	return Evidence{Now: time.Now(), Node: "n1", Resource: "db-clone", Own: &full, NBFile: "/nb.db", Disk: disk, View: view}
}

func TestLevelAndCommandFitWhatIsWrong(t *testing.T) {
	follower := func(e *Evidence, change func(*pacemaker.Host)) {
		host := e.View.Hosts[awkward]
		change(&host)
		e.View.Hosts[awkward] = host
	}
	report := func(change func(*guard.Report)) func(*Evidence) {
		return func(e *Evidence) {
			r := e.View.Reports[awkward]
			change(&r)
			e.View.Reports[awkward] = r
		}
	}
	for name, c := range map[string]struct {
		change  func(*Evidence)
		level   Level
		command string
	}{
		"healthy":           {func(*Evidence) {}, Healthy, ""},
		"Pacemaker is down": {func(e *Evidence) { e.Fault = errors.New("no") }, Critical, "pcs cluster start"},
		"no VIP":            {func(e *Evidence) { e.MasterFault = errors.New("no") }, Critical, "pcs status --full"},
		"disabled": {
			func(e *Evidence) { e.View.Hosts["n1"], e.View.Disabled = pacemaker.Host{}, true },
			Critical, "pcs resource enable db-clone",
		},
		"a lost link": {
			func(e *Evidence) { e.View.Reports[awkward] = guard.Report{Copy: *e.Own, Follows: "n1", Synced: true} },
			Warning, "ovndb-ocf events",
		},
		"a recent wipe": {
			func(e *Evidence) { e.Own.Counts, e.Loss = guard.Counts{}, &history.Loss{Time: e.Now} },
			Critical, "ovndb-ocf history /nb.db",
		},
		"SB is empty":     {func(e *Evidence) { e.Own.Counts.Datapaths = 0 }, Critical, ""},
		"an old collapse": {func(e *Evidence) { e.Loss = &history.Loss{Time: e.Now.Add(-48 * time.Hour)} }, Healthy, ""},
		"only routers are left": {func(e *Evidence) {
			e.Own.Counts, e.Loss = guard.Counts{Routers: 20}, &history.Loss{Time: e.Now}
			e.Snapshots = []snapshot.Snapshot{{ID: "then-loss", Manifest: snapshot.Manifest{Taken: e.Now, Reason: snapshot.BeforeLoss}}}
		}, Critical, "ovndb-ocf restore then-loss"},
		"the ACLs are gone, and the log is compacted": {func(e *Evidence) {
			had := *e.Own
			had.Counts.ACLs = 240
			e.Snapshots = []snapshot.Snapshot{{Manifest: snapshot.Manifest{Taken: e.Now, Copy: had}}}
		}, Critical, "ovndb-ocf snapshot list"},
		"SB's link is down":     {report(func(r *guard.Report) { r.SBUnlinked = true }), Warning, "ovndb-ocf events"},
		"lost writes on a peer": {report(func(r *guard.Report) { r.Lost = []guard.LostWrites{{ID: "1a"}} }), Critical, "ovndb-ocf undo 1a"},
		"lost writes that are dismissed": {func(e *Evidence) {
			e.Snapshots = []snapshot.Snapshot{{Lost: &guard.LostWrites{ID: "1a"}}}
			e.Published = []guard.LostWrites{{ID: "1a", Dismissed: true}}
		}, Healthy, ""},
		"a damaged file":                   {func(e *Evidence) { e.Own.Damage = "NB is damaged" }, Critical, "ovndb-ocf events"},
		"the master's disk is full":        {func(e *Evidence) { e.Disk.State = guard.DiskFull }, Critical, "df -h /"},
		"a follower's disk is nearly full": {report(func(r *guard.Report) { r.Disk.State = guard.DiskLow }), Warning, "df -h /"},
		"a follower's file cannot be mended": {
			report(func(r *guard.Report) { r.FileFault = "NB is damaged" }), Warning, "ovndb-ocf events",
		},
		"a recent report": {report(func(r *guard.Report) { r.Time = time.Now().Add(-6 * time.Minute) }), Healthy, ""},
		"an old report": {
			report(func(r *guard.Report) { r.Time = time.Now().Add(-time.Hour) }), Warning, "pcs resource config db-clone",
		},
		"a link that the master does not have": {func(e *Evidence) { e.Sockets = []process.Socket{} }, Warning, "ovndb-ocf events"},
		"maintenance": {func(e *Evidence) {
			follower(e, func(h *pacemaker.Host) {
				h.Unmanaged, h.Resume = true, []string{"property", "set", "maintenance-mode=false"}
			})
		}, Warning, "pcs property set maintenance-mode=false"},
		"standby": {func(e *Evidence) {
			delete(e.View.Reports, awkward)
			follower(e, func(h *pacemaker.Host) { h.Gone, h.Role = true, pacemaker.Stopped })
		}, Warning, "pcs node unstandby 'n\"2\\'\\''; x\n'"},
	} {
		e := healthy()
		c.change(&e)

		got := e.Judge()

		assert.Equal(t, c.level, got.Level, "%s: %s", name, got.Summary)
		assert.Equal(t, c.command, got.Command, name)
	}
}

func TestLagIsTheTimeBetweenAFollowersLastChangeAndTheMasters(t *testing.T) {
	e := healthy()
	report := e.View.Reports[awkward]
	report.Changed, e.Own.Changed = e.Now.Add(-90*time.Second), e.Now
	e.View.Reports[awkward], e.Sockets = report, []process.Socket{{Remote: report.Link, Unacknowledged: 700}}
	assert.Regexp(t, `(?s)lag_seconds\{.*\} 0\n.*lag_bytes\{.*\} 700\n`, e.Judge().Metrics(e.Now))

	e.Sockets = []process.Socket{}
	assert.Regexp(t, `lag_seconds\{.*\} 90\n`, e.Judge().Metrics(e.Now))
}

func TestMetricsAndAlertsPassPromtool(t *testing.T) {
	testenv.Need(t, "promtool")
	troubled, split := healthy(), healthy()
	troubled.View.Reports[awkward] = guard.Report{}
	answers := []raftguard.Answer{{Standing: raftguard.Member, Cluster: "a"}, {Standing: raftguard.Member, Cluster: "b"}}
	split.Raft = []Database{Diagnose(raftguard.PeerStates{DB: "nb", Answers: answers})}
	troubled.Brake = new(Brake)
	troubled.Published = []guard.LostWrites{{ID: "1", Rows: 3, Node: awkward}}
	split.Raft[0].Log = new(ovsdb.LogStatus)
	var all string
	for _, e := range []Evidence{healthy(), troubled, split} {
		metrics := e.Judge().Metrics(e.Now)
		check := exec.Command("promtool", "check", "metrics")
		check.Stdin = strings.NewReader(metrics)
		out, err := check.CombinedOutput()
		require.NoError(t, err, "%s\n%s", out, metrics)
		all += metrics
	}

	assert.Contains(t, all, `ovndb_copy_refused{node="n\"2\\'; x\n",reason="empty"} 1`)
	assert.Contains(t, all, `ovndb_raft_clusters{db="nb"} 2`)
	// Package check tests its own.
	alerts, _, _ := strings.Cut(testenv.ReadFile(t, "../../../packaging/alerts.yml"), "name: ovndb-ocf-checks")
	for _, name := range regexp.MustCompile(`ovndb_\w+`).FindAllString(alerts, -1) {
		assert.Contains(t, all, "\n"+name, "an alert uses %s", name)
	}
	for _, name := range regexp.MustCompile(`ovndb_\w+`).FindAllString(all, -1) {
		require.Contains(t, testenv.ReadFile(t, "../../../docs/json.md"), "`"+name)
	}
	testenv.Run(t, "promtool", "check", "rules", "../../../packaging/alerts.yml")
	testenv.Run(t, "promtool", "test", "rules", "testdata/alerts_test.yml")
}
