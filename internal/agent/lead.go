package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// lead is the master's part of monitor.
func (a *Agent) lead(ctx context.Context, seen ovn.Observed) error {
	head, err := a.Servers.Head(ctx)
	if err != nil {
		return err
	}
	listens := seen[ovn.NB].Listens && seen[ovn.SB].Listens
	if a.Memory.Leading != nil {
		// An empty NB that the witness has not accepted would have northd empty SB.
		if head.Lineages == a.Memory.Head.Lineages {
			a.superviseNorthd(ctx)
		}
		news := a.trackReplicas()
		if !news && listens && head == a.Memory.Head && !a.isDue(a.Memory.Audited, masterAudit) && !a.isStampDue() {
			return nil
		}
	}
	a.Memory.Audited = never
	view, err := a.Cluster.View(ctx)
	if err != nil {
		return err
	}
	view, obstacle, err := a.record(ctx, view, head)
	switch {
	case err != nil:
		return err
	case obstacle != nil && obstacle.Code == guard.BadWitness:
		return a.show(ctx, view, masterScore, "serving unguarded: "+obstacle.Message)
	case obstacle != nil:
		return a.show(ctx, view, pacemaker.Never, fmt.Sprintf("stepping down: %s (%s)", obstacle.Message, obstacle.Code))
	}
	a.warn("mend the Connection rows", a.Servers.Reclaim(ctx, view.Witness.Address))
	if !listens {
		a.Log.Warnf("the master had no listener; opening it")
		a.warn("listen", a.Servers.Listen(ctx))
	}
	if view.Quorate {
		if err := a.keepFloor(ctx, view); err != nil {
			return err
		}
	}
	a.Memory.Audited = a.Clock.Now()
	return a.show(ctx, view, masterScore, "")
}

// record makes the witness describe the running master, or says what stands in
// the way. It returns the view as it is afterwards, with reports.
func (a *Agent) record(ctx context.Context, view pacemaker.View, head guard.Head) (pacemaker.View, *guard.Reason, error) {
	recorded := a.isRecorded(view, head)
	own := guard.Report{Copy: guard.Copy{Head: head}, Serves: true, Synced: true}
	if view.Witness != nil {
		own.Counts = view.Witness.Counts
	}
	if !recorded || a.Memory.Leading == nil {
		survey, err := a.Files.Survey(ctx)
		if err != nil {
			return view, nil, err
		}
		own.Copy = survey.Copy
	}
	view = a.withAllReports(ctx, view, own, !recorded || a.Memory.Leading == nil)
	if view.WitnessFault != nil {
		return view, &guard.Reason{Code: guard.BadWitness, Message: "the witness cannot be read: " + view.WitnessFault.Error()}, nil
	}
	if reason := a.election(view).MayAdopt(a.Node); reason != nil {
		return view, reason, nil
	}
	if recorded && a.Memory.Leading == nil {
		_, position := a.Files.ChangedSince(ovn.Position{})
		a.Memory.Leading = &Leading{Since: a.Clock.Now(), Stamped: a.Clock.Now(), Position: position, Dirty: true, Unknown: true}
	}
	if recorded {
		a.Memory.Head, a.Memory.Following, a.Memory.Synced = head, nil, true
		if view.LastMaster != a.Node && view.Quorate {
			return view, nil, a.Cluster.SetLastMaster(ctx, a.Node)
		}
		return view, nil, nil
	}
	if !view.Quorate {
		return view, &guard.Reason{Code: guard.BadWitness, Message: "the witness cannot be written without quorum"}, nil
	}
	a.Log.Infof("recording the running master (lineage %v, stamp %v, %v) in the witness", head.Lineages.NB, head.Stamp, own.Counts)
	if err := a.beginTerm(ctx, view, false); err != nil {
		return view, nil, err
	}
	a.Memory.Leading.Unknown, a.Memory.Leading.Replicas = true, nil
	reports := view.Reports
	view, err := a.Cluster.View(ctx)
	view.Reports = reports
	if err == nil && !view.Witness.Names(a.Node, a.Memory.Head) {
		err = fmt.Errorf("the witness does not show term %d, which was just written", a.Memory.Head.Stamp.Term)
	}
	return view, nil, err
}

// withAllReports is withReports for a master. Its own report ages by the
// second, so it is published only if it is fresh and the old one may mislead.
func (a *Agent) withAllReports(ctx context.Context, view pacemaker.View, own guard.Report, fresh bool) pacemaker.View {
	if !fresh {
		if published, found := a.Cluster.Reports(ctx, []guard.Node{a.Node})[a.Node]; found {
			published.Head = own.Head
			return a.withReports(ctx, view, published)
		}
	}
	a.warn("publish the report", a.Cluster.SetReport(ctx, a.Node, &own))
	return a.withReports(ctx, view, own)
}

// stampInterval is the least time between two stamps that only tenant data
// calls for. A stamp costs northd a full recompute before OVN 23.09.
const stampInterval = 10 * time.Minute

func (a *Agent) isStampDue() bool {
	return a.Memory.Leading.Dirty && a.isDue(a.Memory.Leading.Stamped, stampInterval)
}
