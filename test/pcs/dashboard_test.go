//go:build campaign

package pcs_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var (
	raftMetric = regexp.MustCompile(`ovndb_raft_`)
	// pacemakerMetric matches those that only active/backup has.
	pacemakerMetric = regexp.MustCompile(`ovndb_(role|replication_|master_|copy_|follower_|pacemaker_|possible_loss|disk_(full|low)|` +
		`unmonitored|unguarded|failover_|snapshot_failed)`)
	// occasionalMetric matches those that need TLS, a relay, lost writes or Neutron, which these scenarios lack.
	occasionalMetric = regexp.MustCompile(`ovndb_(certificate_|relay_|lost_rows|neutron_)`)
)

func startPrometheus(t *testing.T, lab *pcs.Lab, interval time.Duration) *pcs.Prometheus {
	testenv.Need(t, "prometheus")
	remote, err := remoteProgram()
	require.NoError(t, err)
	return lab.StartPrometheus(remote, interval)
}

// watchAlerts begins a campaign's oracle. Its function ends that, once the last fault is over.
func watchAlerts(t *testing.T, lab *pcs.Lab) (oracle *pcs.AlertOracle, check func()) {
	oracle = &pcs.AlertOracle{Prometheus: startPrometheus(t, lab, 10*time.Second)}
	return oracle, func() {
		t.Helper()
		explained, unexplained := oracle.Finish()
		t.Logf("%d alerts have fired for a fault:\n%s", len(explained), strings.Join(explained, "\n"))
		assert.Empty(t, unexplained, "alerts that no fault explains")
	}
}

// drawDashboard runs each query as Grafana would, and returns each line's values, without repeats, by "panel: legend".
func drawDashboard(t *testing.T, p *pcs.Prometheus, otherMode *regexp.Regexp) map[string][]float64 {
	var dashboard struct {
		Panels []struct {
			Title   string `json:"title"`
			Targets []struct {
				Query  string `json:"expr"`
				Legend string `json:"legendFormat"`
			} `json:"targets"`
		} `json:"panels"`
	}
	require.NoError(t, json.Unmarshal([]byte(testenv.ReadFile(t, "../../packaging/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$job", "ovndb", "$__range", "6h")
	lines := map[string][]float64{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			found, err := p.QuerySince(variables.Replace(target.Query), p.Began)
			require.NoError(t, err)
			assert.Equal(t, otherMode.MatchString(target.Query), len(found) == 0, "whether %s is empty", target.Query)
			for _, series := range found {
				name := panel.Title + ": " + target.Legend
				for label, value := range series.Labels {
					name = strings.ReplaceAll(name, "{{"+label+"}}", value)
				}
				assert.NotContains(t, name, "{{")
				assert.NotContains(t, lines, name, "two lines have one name")
				for _, sample := range series.Samples {
					lines[name] = slices.Compact(append(lines[name], sample.Value))
				}
			}
		}
	}
	return lines
}

// assertAlertsHaveData finds one that can never fire, because it names a metric or a label that is not scraped.
func assertAlertsHaveData(t *testing.T, p *pcs.Prometheus, isExpected func(selector string) bool) {
	rules, err := p.Rules()
	require.NoError(t, err)
	require.Len(t, rules, strings.Count(testenv.ReadFile(t, "../../packaging/alerts.yml"), "- alert:"))
	var expected []string
	for _, rule := range rules {
		for _, selector := range regexp.MustCompile(`ovndb_\w+(\{.*?\})?`).FindAllString(rule.Query, -1) {
			found, err := p.QuerySince(selector, p.Began)
			require.NoError(t, err)
			if isExpected(selector) {
				expected = append(expected, selector)
				assert.NotEmpty(t, found, "%s needs %s", rule.Name, selector)
			}
		}
	}
	require.NotEmpty(t, expected)
}

func TestPrometheusSeesAFailoverAndAWipe(t *testing.T) {
	t.Parallel()
	t.Run("active-backup", func(t *testing.T) {
		lab := pcs.New(t, prepare(t, pcs.Options{}))
		master := lab.Populate(boundPorts)
		var next *pcs.Node
		lines := observeFailoverAndWipe(t, lab, raftMetric, func(p *pcs.Prometheus) {
			master.PowerOff()
			next = lab.AwaitMaster(lab.Others(master)...)
			p.AwaitResult(fmt.Sprintf(`max(ovndb_role{node=%q}) == 0 and max(ovndb_role{node=%q}) == 2`, master, next))
			lab.Boot(master)
		})

		assert.Regexp(t, `^\[2 0 .*1\]$`, fmt.Sprint(lines["Roles: "+master.Name]))
		assert.Regexp(t, `^\[1 .*2\]$`, fmt.Sprint(lines["Roles: "+next.Name]))
	})
	t.Run("Raft", func(t *testing.T) {
		lab := bareNodes(t, pcs.Options{})
		for _, node := range lab.Nodes {
			node.RunMembers(steady)
		}
		lab.AwaitCluster(lab.Nodes...)
		for _, node := range lab.Nodes {
			node.RunNorthd()
		}
		lab.AddPorts(boundPorts)
		lab.AwaitPorts(boundPorts)
		var leader *pcs.Node
		lines := observeFailoverAndWipe(t, lab, pacemakerMetric, func(p *pcs.Prometheus) {
			leader = lab.Nodes[slices.IndexFunc(lab.Nodes, func(node *pcs.Node) bool {
				status, err := node.ClusterStatus(pcs.NB)
				return err == nil && status.Leader
			})]
			leader.PowerOff()
			p.AwaitResult(fmt.Sprintf(`ovndb_raft_leader{db="nb",member!="%v"} == 1`, leader.Address()))
			p.AwaitResult(`ALERTS{alertname="OVNDBRaftDegraded"}`)
			leader.PowerOn()
			leader.RunMembers("")
			leader.RunNorthd()
			lab.AwaitCluster(lab.Nodes...)
		})

		assert.Regexp(t, `^\[4 3`, fmt.Sprint(lines[fmt.Sprint("Roles: nb ", leader.Address())]))
	})
}

// observeFailoverAndWipe checks what both modes must show, and returns the dashboard's lines.
func observeFailoverAndWipe(t *testing.T, lab *pcs.Lab, otherMode *regexp.Regexp, failover func(*pcs.Prometheus)) map[string][]float64 {
	bindPorts(t, lab)
	armBrake(t, lab)
	backups := setUpBackups(t, lab, place.Dir)
	lab.Run("ovndb-ocf", "backup", "verify", "--identity", backups.workstation+"/key.txt")
	p := startPrometheus(t, lab, 5*time.Second)
	oracle := pcs.AlertOracle{Prometheus: p}
	awaitHealth := func() {
		p.AwaitResult(fmt.Sprintf(`count(ovndb_status_level == 0 and ovndb_metrics_timestamp_seconds > %d) == 3`, time.Now().Unix()))
	}
	awaitHealth()

	oracle.During(nil, func() {
		failover(p)
		for _, node := range lab.Nodes {
			if len(node.Pids("ovndb-ocf", "backup\x00run")) == 0 {
				node.Spawn(backups.service())
			}
		}
		awaitArmed(lab)
		awaitHealth()
	})
	// The hold is left out on purpose, to see that the oracle finds it.
	oracle.During([]pcs.Alert{"OVNDBCollapse", "OVNDBCritical"}, func() {
		lab.Transact(pcs.NB, ovsdb.Delete("Logical_Switch", ovsdb.Where{}))
		p.AwaitResult(`count(ALERTS{alertstate="firing",alertname=~"OVNDBCollapse|OVNDBBrakeHeld"}) == 6`)
		p.AwaitResult(`max(ovndb_table_rows{table="Logical_Switch_Port"}) == 0`)
		lab.Run("ovndb-ocf", "undo", "--yes")
		awaitHealth()
	})
	explained, unexplained := oracle.Finish()
	assert.Regexp(t, `^(map\[[^]]*OVNDBCollapse [^]]*\] at \S+\n){3}`, strings.Join(explained, "\n")+"\n")
	assert.Regexp(t, `^(map\[[^]]*OVNDBBrakeHeld [^]]*\] at \S+\n){3}$`, strings.Join(unexplained, "\n")+"\n")

	assertAlertsHaveData(t, p, func(selector string) bool {
		return !otherMode.MatchString(selector) && !occasionalMetric.MatchString(selector)
	})
	lines := drawDashboard(t, p, otherMode)
	assert.Equal(t, []float64{boundPorts, 0, boundPorts}, lines["Rows by table, NB: nb Logical_Switch_Port"])
	assert.Equal(t, []float64{boundPorts}, lines["Rows by table, SB: sb Port_Binding"], "the brake keeps these")
	assert.NotContains(t, lines, "Rows by table, NB: nb Meter")
	for name, values := range map[string][]float64{"Collapse": {0, 1, 0}, "Brake holds": {0, 1, 0}, "Lost writes": {0}} {
		assert.Equal(t, values, lines["Losses and holds: "+name], name)
	}
	return lines
}
