package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// growth measures what can grow without end. One look cannot tell that, so it names no problem, and leaves that to its alerts.
type growth struct{}

var (
	tableRows      = metric("table_rows", "The rows of a table in this node's file.", "db", "table")
	serverMemory   = metric("server_memory_bytes", "The resident memory of this node's ovsdb-server.", "db")
	serverSessions = metric("server_sessions", "The clients of this node's ovsdb-server.", "db")
	compactionTime = metric("compaction_timestamp_seconds", "When this node's file was last compacted, or created.", "db")
)

func (growth) Describe() Description {
	alerts := []string{"OVNDBTableGrowing", "OVNDBMemoryGrowing"}
	return Description{"growth", alerts, []status.Metric{tableRows, serverMemory, serverSessions, compactionTime}}
}

func (growth) Run(ctx context.Context, n *Node, r *Report) {
	for db, rows := range n.Rows {
		if rows == nil {
			continue
		}
		name, counts := ovn.DB(db).Short(), rows.Counts()
		for _, table := range slices.Sorted(maps.Keys(counts)) {
			r.Sample(tableRows, int64(counts[table]), name, table)
		}
		r.Sample(compactionTime, rows.Compacted.Unix(), name)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, server := range n.Servers {
		if bytes, known := server.process.Memory(); known {
			r.Sample(serverMemory, bytes, server.DB.Short())
		}
		if usage, err := server.Control(ctx, "memory/show"); err == nil {
			r.Sample(serverSessions, sessionsIn(usage), server.DB.Short())
		}
	}
}

func sessionsIn(usage string) (sessions int64) {
	_, rest, _ := strings.Cut(" "+usage, " sessions:")
	_, _ = fmt.Sscan(rest, &sessions) // the server leaves out what is 0
	return sessions
}
