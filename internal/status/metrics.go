package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// exposition is Prometheus's text format. Every metric is a gauge.
type exposition struct{ strings.Builder }

// gauge declares a metric, and returns the function that adds a sample with a value for each label.
func (e *exposition) gauge(name, help string, labels ...string) func(value int64, values ...string) {
	fmt.Fprintf(e, "# HELP ovndb_%s %s\n# TYPE ovndb_%[1]s gauge\n", name, help)
	return func(value int64, values ...string) {
		var pairs []string
		for i, label := range labels {
			pairs = append(pairs, label+`="`+labelEscaper.Replace(strings.ToValidUTF8(values[i], "?"))+`"`)
		}
		fmt.Fprintf(e, "ovndb_%s%s %d\n", name, strings.TrimSuffix("{"+strings.Join(pairs, ",")+"}", "{}"), value)
	}
}

func bit(value bool) int64 {
	if value {
		return 1
	}
	return 0
}

func (s Status) has(code guard.Code) bool {
	return slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Code == code })
}

// Metrics returns the status in Prometheus's text format. The names are a public interface.
func (s Status) Metrics(now time.Time) string {
	var e exposition
	e.gauge("metrics_timestamp_seconds", "When these metrics were gathered.")(now.Unix())
	e.gauge("status_level", "0 healthy, 1 warning, 2 critical, 3 unknown.")(int64(s.Level))
	e.gauge("collapse", "Whether NB has recently lost most of its rows.")(bit(s.has(Collapse)))
	e.gauge("throwaway_storage", "Whether a node's databases or snapshots would go with its container.")(bit(s.has(Throwaway)))
	taken, current := time.Unix(0, 0), false
	if s.Snapshot != nil {
		taken, current = s.Snapshot.Taken, s.Snapshot.Current
	}
	e.gauge("snapshot_timestamp_seconds", "When this node's newest good snapshot was taken, or 0.")(taken.Unix())
	e.gauge("snapshot_current", "Whether this node's copy is unchanged since that snapshot.")(bit(current))
	if s.Raft != nil {
		s.raftMetrics(&e)
		return e.String()
	}
	if e.gauge("pacemaker_up", "Whether Pacemaker answers on this node.")(bit(s.Pacemaker)); s.Pacemaker {
		e.gauge("master_present", "Whether a node is promoted.")(bit(s.Master != ""))
	}
	refused := e.gauge("copy_refused", "Whether the guard refuses a node's copy, by its weightiest reason.", "node", "reason")
	for _, row := range s.Nodes {
		if row.Verdict == guard.Refuse {
			refused(1, string(row.Node), string(row.Reasons[0].Code))
		} else if row.Verdict != "" {
			refused(0, string(row.Node), "")
		}
	}
	inSync := e.gauge("follower_in_sync", "Whether a follower replicates from the master.", "node")
	for _, row := range s.Nodes {
		if row.InSync != nil {
			inSync(bit(*row.InSync), string(row.Node))
		}
	}
	rows := e.gauge("rows", "The size of this node's copy.", "kind")
	for _, row := range s.Nodes {
		if row.Node == s.Node && row.Copy != nil {
			c := row.Copy.Counts
			for i, count := range []int{c.Switches, c.Routers, c.Ports, c.Datapaths, c.Bindings} {
				rows(int64(count), []string{"switches", "routers", "ports", "datapaths", "bindings"}[i])
			}
		}
	}
	return e.String()
}

func (s Status) raftMetrics(e *exposition) {
	for _, metric := range []struct {
		name, help string
		value      func(Database) int64
	}{
		{"raft_clusters", "The number of clusters that answer. More than 1 is a split.", func(db Database) int64 { return int64(len(guard.ClustersIn(db.Peers))) }},
		{"raft_quorum", "Whether the true cluster takes writes.", func(db Database) int64 {
			return bit(!slices.ContainsFunc(db.Problems, func(p guard.Problem) bool { return p.Code == guard.NoQuorum }))
		}},
		{"raft_problems", "The number of problems that raft status names.", func(db Database) int64 { return int64(len(db.Problems)) }},
	} {
		sample := e.gauge(metric.name, metric.help, "db")
		for _, db := range s.Raft {
			sample(metric.value(db), db.DB)
		}
	}
}
