package check

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// comparison tells what the process that asks Neutron has last found. It never asks Neutron itself.
type comparison struct{}

const (
	// comparisonStart is how long that process may take to start, and Neutron's database to fail over.
	comparisonStart = 2 * time.Minute
	// comparisonAge is how old its last result may be.
	comparisonAge = 3 * neutron.CheckInterval
)

var (
	neutronDifferences = metric("neutron_differences", "The rows in which NB differs from Neutron.", "state")
	neutronSuspect     = metric("neutron_suspect", "Whether Neutron's database looks blank or restored.")
	neutronUnchecked   = metric("neutron_unchecked", "Whether this node is connected to Neutron, and fails to compare NB with it.")
	neutronChecked     = metric("neutron_checked_timestamp_seconds", "When this node last compared NB with Neutron.")
)

func (comparison) Describe() Description {
	alerts := []string{"OVNDBNeutronDiffers", "OVNDBNeutronSuspect", "OVNDBNeutronUnchecked"}
	return Description{"neutron", alerts, []status.Metric{neutronDifferences, neutronSuspect, neutronUnchecked, neutronChecked}}
}

func (c comparison) Run(_ context.Context, n *Node, r *Report) {
	nb := n.server(ovn.NB)
	if !nb.runs() {
		return
	}
	if !statefile.IsLocked(nb.Journal.File(neutron.RunningLock)) {
		c.reportAbsence(n, r)
		return
	}
	result, _ := neutron.ReadResult(nb.Journal.File(neutron.ResultFile)) // the first comparison is under way
	hasFailed := result.Failure != "" && n.Now.Sub(result.FailingSince) >= comparisonStart
	isOld := result.Failure == "" && !result.Time.IsZero() && n.Now.Sub(result.Time) >= comparisonAge
	r.Flag(neutronUnchecked, hasFailed || isOld)
	advice := Advice{"ovndb-ocf neutron check", n.Node}
	if result.Unmended != "" {
		r.Problem(status.Warning, Advice{"ovndb-ocf undo", n.Node}, "%s", result.Unmended)
	}
	switch {
	case hasFailed:
		r.Problem(status.Warning, advice, "%s cannot compare NB with Neutron, so no loss is mended: %s", n.Node, result.Failure)
	case isOld:
		r.Problem(status.Warning, advice, "%s last compared NB with Neutron at %s", n.Node, result.Time.Local().Format(time.RFC3339))
	case !result.Time.IsZero():
		c.reportDifferences(result, r, advice)
	}
}

func (comparison) reportAbsence(n *Node, r *Report) {
	connected, isConnected := modified(n.NeutronSetting)
	if !isConnected {
		return
	}
	isMissed := n.Now.Sub(latest(connected, n.server(ovn.NB).started)) >= comparisonStart
	r.Flag(neutronUnchecked, isMissed)
	const message = "%s is connected to Neutron, but nothing there compares NB with it"
	switch {
	case !isMissed:
	case n.Bundle != nil || !n.server(ovn.NB).IsGuarded:
		r.Problem(status.Warning, Advice{"systemctl enable --now " + watchUnit, n.Node}, message, n.Node)
	default:
		r.Problem(status.Warning, Advice{"ovndb-ocf neutron check", n.Node},
			message+"; if NB runs in a container, start %s on its host, and otherwise the log says why", n.Node, watchUnit)
	}
}

func modified(path string) (time.Time, bool) {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}, false
	}
	return info.ModTime(), true
}

func (comparison) reportDifferences(result neutron.Result, r *Report, advice Advice) {
	r.Sample(neutronChecked, result.Time.Unix())
	r.Flag(neutronSuspect, result.Suspicion != "")
	var counts []string
	for _, state := range neutron.States {
		count := result.Count(state)
		r.Sample(neutronDifferences, int64(count), string(state))
		if count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", state))
		}
	}
	switch {
	case result.Suspicion != "":
		r.Problem(status.Warning, advice, "%s; do not run Neutron's sync tool", result.Suspicion)
	case len(counts) > 0:
		r.Problem(status.Warning, advice, "rows of NB differ from Neutron: %s", strings.Join(counts, ", "))
	}
}
