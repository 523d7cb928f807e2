package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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
	e.gauge("collapse", "Whether NB has lost much that instances need, and nobody has undone or accepted that.")(bit(s.has(Collapse)))
	e.gauge("open_loss", "Whether a smaller loss is open, or one that may be a teardown.")(bit(s.has(OpenLoss)))
	e.gauge("throwaway_storage", "Whether a node's databases or snapshots would go with its container.")(bit(s.has(Throwaway)))
	lostRows := e.gauge("lost_rows",
		"The rows whose acknowledged writes only a saved copy has, until the loss is dismissed.", "loss", "node")
	for _, loss := range s.LostWrites {
		if !loss.Unlikely {
			lostRows(int64(loss.Rows), string(loss.ID), string(loss.Node))
		}
	}
	taken, current := time.Unix(0, 0), false
	if s.Snapshot != nil {
		taken, current = s.Snapshot.Taken, s.Snapshot.Current
	}
	e.gauge("snapshot_timestamp_seconds", "When this node's newest good snapshot was taken, or 0.")(taken.Unix())
	e.gauge("snapshot_current", "Whether this node's copy is unchanged since that snapshot.")(bit(current))
	s.nodeMetrics(&e)
	s.brakeMetrics(&e)
	s.foundMetrics(&e)
	if s.Raft != nil {
		s.raftMetrics(&e, now)
		return e.String()
	}
	e.gauge("pacemaker_up", "Whether Pacemaker answers on this node.")(bit(s.Pacemaker))
	if s.Pacemaker {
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
			for _, count := range append(row.Copy.Counts.NB(), row.Copy.Counts.SB()...) {
				rows(int64(count.Rows), count.Key)
			}
		}
	}
	s.clusterMetrics(&e, now)
	s.roleMetrics(&e)
	return e.String()
}

// nodeMetrics are those of this node's own files, in either mode.
func (s Status) nodeMetrics(e *exposition) {
	own := s.evidence
	last := map[events.Kind]time.Time{events.Damage: time.Unix(0, 0), events.Loss: time.Unix(0, 0), events.Promotion: time.Unix(0, 0)}
	for _, event := range own.Events {
		last[event.Kind] = event.Time
	}
	when := e.gauge("event_timestamp_seconds", "When this node last logged an event of a kind, or 0.", "kind")
	for _, kind := range slices.Sorted(maps.Keys(last)) {
		when(last[kind].Unix(), string(kind))
	}
	if own.Own == nil {
		return
	}
	size := e.gauge("file_size_bytes", "The size of a database's file on this node, without a torn last record.", "db")
	for db, file := range own.Files {
		size(file.Length, ovn.DB(db).In(own.Own.Interconnect).Short())
	}
	damaged := e.gauge("file_damaged", "Whether a database's file on this node is damaged.", "db")
	for db, file := range own.Files {
		damaged(bit(file.Damaged), ovn.DB(db).In(own.Own.Interconnect).Short())
	}
	if own.Disk.State != "" {
		e.gauge("disk_free_bytes", "The free space beside this node's databases.")(own.Disk.Free)
	}
}

// clusterMetrics are those of active/backup that go by the nodes' reports.
func (s Status) clusterMetrics(e *exposition, now time.Time) {
	e.gauge("unguarded", "Whether a node runs the shell agent.")(bit(s.has(Unguarded)))
	e.gauge("unmonitored", "Whether a node is in maintenance, or has stopped reporting.")(bit(s.has(Unmonitored)))
	e.gauge("possible_loss", "Whether a former master has yet to return and be compared.")(bit(s.has(PossibleLoss)))
	if s.Witness != nil {
		e.gauge("failover_term", "The master's term, which every failover, switchover and restart raises.")(int64(s.Witness.Term))
	}
	reports := s.evidence.View.Reports
	for _, metric := range []struct {
		name, help string
		value      func(Row) (int64, bool)
	}{
		{"disk_full", "Whether a node's disk takes no more writes.", func(r Row) (int64, bool) {
			return bit(r.Disk.IsFull()), r.Disk.State != ""
		}},
		{"disk_low", "Whether a node's disk is nearly full.", func(r Row) (int64, bool) {
			return bit(r.Disk.State == guard.DiskLow), r.Disk.State != ""
		}},
		{"snapshot_failed", "Whether a node's last snapshot failed.", func(r Row) (int64, bool) {
			return bit(reports[r.Node].SnapshotsFail), r.Agent == OurAgent
		}},
		{"report_age_seconds", "How long ago a node last reported.", func(r Row) (int64, bool) {
			return int64(now.Sub(r.ReportTime).Seconds()), !r.ReportTime.IsZero()
		}},
		{"replication_lag_seconds", "On the master: how much older a follower's last known change is than the master's.", s.evidence.lagOf},
		{"replication_lag_bytes", "On the master: what it has sent of NB that a follower has not received.", func(r Row) (int64, bool) {
			socket, found, _ := s.evidence.linkOf(r.Node)
			return int64(socket.Unacknowledged), found && s.Node == s.Master
		}},
	} {
		sample := e.gauge(metric.name, metric.help, "node")
		for _, row := range s.Nodes {
			if value, known := metric.value(row); known {
				sample(value, string(row.Node))
			}
		}
	}
}

// lagOf goes by the follower's last report, unless its link is alive and delivers.
func (e Evidence) lagOf(row Row) (seconds int64, known bool) {
	if e.Node != e.View.Master() || e.Own == nil || row.InSync == nil {
		return 0, false
	}
	socket, found, looked := e.linkOf(row.Node)
	if found && socket.Retransmits == 0 || !looked && *row.InSync {
		return 0, true
	}
	report := e.View.Reports[row.Node]
	since := cmp.Or(report.Changed, report.Time)
	return max(int64(e.Own.Changed.Sub(since).Seconds()), 0), !since.IsZero()
}
