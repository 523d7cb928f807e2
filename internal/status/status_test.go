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
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
)

// awkward is a node's name that would break a shell's or Prometheus's quoting.
const awkward = guard.Node("n\"2\\'; x\n")

func healthy() Evidence {
	full := guard.Copy{Head: guard.Head{Lineages: guard.Lineages{NB: "nb", SB: "sb"}}, Counts: guard.Counts{Switches: 20, Ports: 2000, Datapaths: 20}}
	host := func(role pacemaker.Role) pacemaker.Host {
		return pacemaker.Host{Online: true, MayRun: true, Role: role}
	}
	return Evidence{Now: time.Now(), Node: "n1", Resource: "db-clone", Own: &full, NBFile: "/nb.db", View: pacemaker.View{
		Quorate: true, Witness: &guard.Witness{Lineages: full.Lineages},
		Hosts: map[guard.Node]pacemaker.Host{"n1": host(pacemaker.Promoted), awkward: host(pacemaker.Unpromoted)},
		Reports: map[guard.Node]guard.Report{
			"n1": {Copy: full, Serves: true}, awkward: {Copy: full, Follows: "n1", Synced: true, Link: netip.MustParseAddrPort("192.0.2.2:1")},
		},
	}}
}

func TestLevelAndCommandFitWhatIsWrong(t *testing.T) {
	follower := func(e *Evidence, change func(*pacemaker.Host)) {
		host := e.View.Hosts[awkward]
		change(&host)
		e.View.Hosts[awkward] = host
	}
	for name, c := range map[string]struct {
		change  func(*Evidence)
		level   Level
		command string
	}{
		"healthy":           {func(*Evidence) {}, Healthy, ""},
		"Pacemaker is down": {func(e *Evidence) { e.Fault = errors.New("no") }, Critical, "pcs cluster start"},
		"no VIP":            {func(e *Evidence) { e.MasterFault = errors.New("no") }, Critical, "pcs status --full"},
		"disabled":          {func(e *Evidence) { e.View.Hosts["n1"], e.View.Disabled = pacemaker.Host{}, true }, Critical, "pcs resource enable db-clone"},
		"a lost link":       {func(e *Evidence) { e.View.Reports[awkward] = guard.Report{Copy: *e.Own, Follows: "n1", Synced: true} }, Warning, "ovndb-ocf events"},
		"a recent wipe":     {func(e *Evidence) { e.Own.Counts, e.Loss = guard.Counts{}, &history.Loss{Time: e.Now} }, Critical, "ovndb-ocf history /nb.db"},
		"an old collapse":   {func(e *Evidence) { e.Loss = &history.Loss{Time: e.Now.Add(-48 * time.Hour)} }, Healthy, ""},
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

func TestMetricsAndAlertsPassPromtool(t *testing.T) {
	testenv.Need(t, "promtool")
	troubled, split := healthy(), healthy()
	troubled.View.Reports[awkward] = guard.Report{}
	split.Raft = []Database{Diagnose(guard.Census{DB: "nb", Answers: []guard.Answer{{Standing: guard.Member, Cluster: "a"}, {Standing: guard.Member, Cluster: "b"}}})}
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
	for _, name := range regexp.MustCompile(`ovndb_\w+`).FindAllString(testenv.ReadFile(t, "../../packaging/alerts.yml"), -1) {
		assert.Contains(t, all, "\n"+name, "an alert uses it")
	}
	for _, name := range regexp.MustCompile(`ovndb_\w+`).FindAllString(all, -1) {
		require.Contains(t, testenv.ReadFile(t, "../../docs/json.md"), "`"+name)
	}
	testenv.Run(t, "promtool", "check", "rules", "../../packaging/alerts.yml")
	testenv.Run(t, "promtool", "test", "rules", "testdata/alerts_test.yml")
}
