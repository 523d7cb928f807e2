package status

import (
	"cmp"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// collapseMemory is how long a collapse that leaves some networks is reported. It may have been meant.
const collapseMemory = 24 * time.Hour

// collapse looks for networks that this node once had, whichever agent runs.
func (e Evidence) collapse() []Problem {
	if e.Own == nil || e.Raft == nil && e.Fault == nil && e.View.Master() == "" {
		return nil
	}
	now, level := cmp.Or(e.Master, e.Own).Counts, Warning
	if now.NBIsEmpty() {
		level = Critical
	}
	isNews := func(when time.Time) bool { return e.Now.Sub(when) < collapseMemory }
	if loss := e.Loss; loss != nil && (isNews(loss.Time) || now.NBIsEmpty() && e.View.Witness == nil) {
		return []Problem{problem(level, Collapse, "ovndb-ocf history "+Word(e.NBFile), "NB fell from %d ports to %d at %s, and this node's log still has them; copy the file before it is compacted",
			loss.Before.Ports, loss.After.Ports, loss.Time.Local().Format(time.RFC3339)).on(e.Node)}
	}
	for _, s := range e.Snapshots {
		had := s.Copy.Counts
		if had.Datapaths = 0; isNews(s.Taken) && now.HasCollapsedFrom(had) {
			return []Problem{problem(level, Collapse, "ovndb-ocf snapshot list", "NB has %d ports, and the snapshot %s has %d", now.Ports, s.ID, had.Ports).on(e.Node)}
		}
	}
	if now.NBIsEmpty() && e.View.Witness == nil && e.Raft == nil && e.View.Master() != "" {
		return []Problem{problem(Warning, guard.Empty, "ovndb-ocf status", "NB is empty; if it had networks, the log of a node that was a follower may still have them").on("the other nodes")}
	}
	return nil
}
