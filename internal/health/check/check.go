// Package check asks whether OVN works: whether changes take effect, and whether what they depend on is sound.
//
// Each check is one type in one file, and is listed in All. No OCF action runs one.
// Checks only read, but for that of northd, which writes to NB's global row when nothing else can tell.
package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

// Check is one question about a node. All are asked at the same time.
type Check interface {
	Describe() Description
	// Run does without whatever it cannot reach, and changes nothing of the Node.
	Run(context.Context, *Node, *Report)
}

// Description has a check's public names. A test holds the runbook, the alerts and the list of metrics to it.
type Description struct {
	Code    guard.Code
	Alerts  []string
	Metrics []status.Metric
}

// All lists the checks. Among problems of one level, those of an earlier check come first.
var All = []Check{certificates{}, northd{}, relays{}, brake{}, comparison{}, recorder{}, shipper{}, probes{}, chassis{}, growth{}}

// askTimeout keeps status quick beside a server that is busy.
const askTimeout = time.Second

// Run runs every check.
func Run(ctx context.Context, n Node) []status.Finding {
	n.Servers = slices.Clone(n.Servers)
	for i := range n.Servers {
		n.Servers[i].find()
	}
	return parallel.Map(All, func(c Check) status.Finding {
		report := newReport(c.Describe())
		c.Run(ctx, &n, report)
		return report.finding
	})
}

// Report takes what one check finds.
type Report struct {
	code    guard.Code
	finding status.Finding
}

func newReport(description Description) *Report {
	r := &Report{code: description.Code}
	for _, metric := range description.Metrics {
		r.finding.Gauges = append(r.finding.Gauges, status.Gauge{Metric: metric})
	}
	return r
}

// Advice is a command that mends a problem, and where to run it. Either may be empty.
type Advice struct {
	Command string
	Where   guard.Node
}

// Problem adds one with the check's code.
func (r *Report) Problem(level status.Level, advice Advice, format string, args ...any) {
	problem := guard.Problem{Code: r.code, Message: fmt.Sprintf(format, args...), Command: advice.Command, Where: string(advice.Where)}
	r.finding.Problems = append(r.finding.Problems, status.Problem{Level: level, Problem: problem})
}

// Sample adds one to a metric of the check's description.
func (r *Report) Sample(metric status.Metric, value int64, labels ...string) {
	i := slices.IndexFunc(r.finding.Gauges, func(gauge status.Gauge) bool { return gauge.Name == metric.Name })
	r.finding.Gauges[i].Samples = append(r.finding.Gauges[i].Samples, status.Sample{Value: value, Labels: labels})
}

// Flag is Sample for a metric that is 1 or 0.
func (r *Report) Flag(metric status.Metric, isSet bool, labels ...string) {
	var value int64
	if isSet {
		value = 1
	}
	r.Sample(metric, value, labels...)
}

// HasProblem reports whether the check has found one so far.
func (r *Report) HasProblem() bool { return len(r.finding.Problems) > 0 }

func metric(name, help string, labels ...string) status.Metric {
	return status.Metric{Name: name, Help: help, Labels: labels}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
