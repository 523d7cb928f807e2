package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

const root = "../../../"

func TestEachCheckHasItsAlertsItsRunbookEntryAndItsMetrics(t *testing.T) {
	_, group, _ := strings.Cut(testenv.ReadFile(t, root+"packaging/alerts.yml"), "name: ovndb-ocf-checks")
	rules := map[string]string{}
	for _, rule := range strings.Split(group, "- alert: ")[1:] {
		name, rest, _ := strings.Cut(rule, "\n")
		rules[name] = rest
	}
	runbook, reference := testenv.ReadFile(t, root+"docs/runbook.md"), testenv.ReadFile(t, root+"docs/json.md")

	for _, c := range All {
		d := c.Describe()
		var names []string
		for _, metric := range d.Metrics {
			names = append(names, "ovndb_"+metric.Name)
			labels := strings.TrimSuffix("{"+strings.Join(metric.Labels, ",")+"}", "{}")
			assert.Contains(t, reference, "`ovndb_"+metric.Name+labels+"`")
		}
		require.NotEmpty(t, d.Alerts, d.Code)
		assert.Contains(t, runbook, "\n| `"+string(d.Code)+"` | `"+strings.Join(d.Alerts, "`, `")+"` |")
		for _, alert := range d.Alerts {
			used := regexp.MustCompile(`ovndb_\w+`).FindAllString(rules[alert], -1)
			assert.NotEmpty(t, used, "alerts.yml lacks %s", alert)
			assert.Subset(t, names, used, alert)
			delete(rules, alert)
		}
	}
	assert.Empty(t, rules, "alerts of no check")
}

func TestMetricsAndAlertsPassPromtool(t *testing.T) {
	testenv.Need(t, "promtool")
	var e status.Evidence
	for _, c := range All {
		r := newReport(c.Describe())
		for _, metric := range c.Describe().Metrics {
			r.Sample(metric, 1, metric.Labels...)
		}
		e.Findings = append(e.Findings, r.finding)
	}
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(e.Judge().Metrics(time.Now()))

	out, err := check.CombinedOutput()

	require.NoError(t, err, "%s", out)
	testenv.Run(t, "promtool", "test", "rules", "testdata/alerts_test.yml", "testdata/growth_test.yml")
}

// besideServer is a node whose NB something else has served for an hour.
func besideServer(t *testing.T) *Node {
	dir := t.TempDir()
	nb := Server{Server: daemon.Server{DB: ovn.NB}, Journal: journal.Journal{Stores: []string{dir}}, started: time.Now()}
	n := &Node{Servers: []Server{nb}, EnabledUnits: dir, BackupSettings: filepath.Join(dir, "backup.conf")}
	n.Node, n.Now = "n1", time.Now().Add(time.Hour)
	return n
}

func messagesOf(t *testing.T, c Check, n *Node) (messages string) {
	r := newReport(c.Describe())
	c.Run(t.Context(), n, r)
	for _, problem := range r.finding.Problems {
		messages += problem.Message + "\n"
	}
	return messages
}

func TestRecorderBesideAnotherAgentIsMissedOnlyIfItWasSetUp(t *testing.T) {
	never, enabled, stopped := besideServer(t), besideServer(t), besideServer(t)
	testenv.WriteFile(t, filepath.Join(enabled.EnabledUnits, watchUnit), "")
	lock := stopped.Servers[0].Journal.RecorderLock()
	require.NoError(t, os.MkdirAll(filepath.Dir(lock), 0o700))
	testenv.WriteFile(t, lock, "")

	assert.Empty(t, messagesOf(t, recorder{}, never))
	assert.Contains(t, messagesOf(t, recorder{}, enabled), "the service is enabled")
	assert.Contains(t, messagesOf(t, recorder{}, stopped), "remove "+lock)
	stopped.Servers[0].IsWatched = true
	assert.Empty(t, messagesOf(t, recorder{}, stopped), "the journal is turned off")
}

func TestShipperIsMissedOnceAPlaceIsNamed(t *testing.T) {
	n := besideServer(t)
	testenv.WriteFile(t, n.BackupSettings, "# to = /mnt/ovn\n")
	assert.Empty(t, messagesOf(t, shipper{}, n), "it names none")

	testenv.WriteFile(t, n.BackupSettings, "\ufeffto = /mnt/ovn\r\n")
	assert.Contains(t, messagesOf(t, shipper{}, n), "names the backup /mnt/ovn, and n1 has never shipped to it")

	n.Backups = []backup.Progress{{Place: "/mnt/ovn", CaughtUp: n.Now}}
	assert.Empty(t, messagesOf(t, shipper{}, n))

	n.Now = n.Now.Add(2 * time.Minute)
	assert.Contains(t, messagesOf(t, shipper{}, n), `is 2m0s behind: "backup run" does not run`)
}
