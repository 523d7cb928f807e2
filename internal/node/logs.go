package node

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
)

type logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}

// decisionLog is a log that also keeps decisions, beside the snapshots, where they outlive a container.
type decisionLog struct {
	logger
	node guard.Node
	// dir is called only for a decision, which a steady monitor never makes.
	dir func() string
}

func (j decisionLog) Record(kind events.Kind, evidence any, format string, args ...any) {
	event := events.Event{Time: time.Now().UTC(), Node: j.node, Kind: kind, Message: fmt.Sprintf(format, args...)}
	if kind.IsRoutine() {
		j.Infof("%s", event.Message)
	} else {
		j.Warnf("%s", event.Message)
	}
	if err := events.Append(j.dir(), event, evidence); err != nil {
		j.Warnf("write the decision log: %v", err)
	}
}

// streamLog is the log of a process in the foreground.
type streamLog struct{ io.Writer }

func (l streamLog) Infof(format string, args ...any) { l.write("INFO", format, args) }
func (l streamLog) Warnf(format string, args ...any) { l.write("WARNING", format, args) }

func (l streamLog) write(level, format string, args []any) {
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	fmt.Fprintf(l, "%s ovndb-ocf: %s: %s\n", now, level, ocf.ASCII(fmt.Sprintf(format, args...)))
}

// quietLog is the log of an operator's command, which reports its own results.
var quietLog = streamLog{io.Discard}

// LogPatterns match the logs of OVN's servers and of Pacemaker, in a bundle or not.
func (h Host) LogPatterns() []string {
	return []string{
		filepath.Join(h.Replica().layout.LogDir, "ov*.log"), "/var/log/containers/openvswitch/ov[sn][d-]*.log",
		"/var/log/pacemaker/pacemaker.log", "/var/log/pacemaker.log", "/var/log/cluster/corosync.log",
		"/var/log/pacemaker/bundles/*ovn*/pacemaker*.log",
	}
}
