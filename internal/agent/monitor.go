package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

// A monitor asks the cluster's tools only when something has changed, and
// otherwise at these intervals, to catch what only the CIB shows.
const (
	masterAudit   = time.Minute
	followerAudit = guard.ReportInterval
)

// maxBusy is how long a server may work without answering before it counts as failed.
const maxBusy = 5 * time.Minute

// Monitor returns the replica's state, and repairs what other actions missed.
// A repair that fails is tried again by the next monitor, and is no failure of
// the replica.
func (a *Agent) Monitor(ctx context.Context, expected ocf.Role) (ocf.Code, error) {
	seen := a.observe(ctx)
	if code, settled, err := a.diagnose(seen, expected); settled {
		return code, err
	}
	// Repairs may wait on a busy server, and must end well before the timeout does.
	ctx, cancel := share(ctx, 0.75)
	defer cancel()
	if expected == ocf.AnyRole {
		// A probe follows a cleanup or a restart of Pacemaker, which may have erased the score.
		a.common.Audited, a.common.Score = never, nil
	}
	for db, server := range seen {
		if server.FileIsGone {
			a.Log.Record(events.Heal, nil, "the file of %v was deleted; writing it again from the server's memory", ovn.DB(db))
			a.warn("rewrite the file", a.Files.RewriteFile(ctx, ovn.DB(db)))
		}
	}
	a.checkDisk()
	// This comes first, so that a follower does not give up its score over a file that can be mended.
	a.lookAfterFiles(ctx)
	code := ocf.Success
	switch {
	case seen.Both(daemon.Active) && a.isMaster(ctx, expected):
		code = ocf.RunningMaster
		a.warn("look after the term", a.lead(ctx, seen))
	case expected == ocf.Promoted && seen.Any(daemon.Active):
		return ocf.FailedMaster, fmt.Errorf("the master is half demoted: %v", seen)
	case seen.IsParked() && a.since(a.unpromoted().FollowAfter) < 0 && a.since(a.unpromoted().FollowAfter) >= -followDelay:
	case !a.isSteadyFollower(ctx, seen):
		err := a.settle(ctx)
		if err != nil && seen.Any(daemon.Active) && a.observe(ctx).Any(daemon.Active) {
			return ocf.FailedMaster, fmt.Errorf("a server turned active by itself and cannot be parked: %w", err)
		}
		a.warn("join the cluster", err)
	}
	a.keepStandby(ctx)
	a.savePeriodically(ctx)
	return code, nil
}

// Watch is Monitor without repairs, for a configuration that cannot be trusted.
func (a *Agent) Watch(ctx context.Context, expected ocf.Role) (ocf.Code, error) {
	seen := a.observe(ctx)
	code, settled, err := a.diagnose(seen, expected)
	if !settled && seen.Any(daemon.Active) {
		code = ocf.RunningMaster
	}
	return code, err
}

// Presume is the result of a monitor that could not look, because a restore or
// a repair is at work on the servers.
func (a *Agent) Presume(expected ocf.Role, memory Memory) ocf.Code {
	if expected == ocf.Promoted || expected == ocf.AnyRole && memory.Leading != nil {
		return ocf.RunningMaster
	}
	return ocf.Success
}

// observe leaves time to answer Pacemaker even if a server never answers.
func (a *Agent) observe(ctx context.Context) daemon.Observed {
	ctx, cancel := share(ctx, 0.5)
	defer cancel()
	return a.Servers.Observe(ctx)
}

// diagnose settles the result unless both servers have answered.
func (a *Agent) diagnose(seen daemon.Observed, expected ocf.Role) (code ocf.Code, settled bool, err error) {
	if !seen.Any(daemon.Busy) {
		a.common.BusySince = never
	} else if a.common.BusySince.IsZero() {
		a.common.BusySince = a.Clock.Now()
	}
	healthy, failed := ocf.Success, ocf.ErrGeneric
	if expected == ocf.Promoted || expected == ocf.AnyRole && (a.leading() != nil || seen.Any(daemon.Active)) {
		healthy, failed = ocf.RunningMaster, ocf.FailedMaster
	}
	switch {
	case seen.Both(daemon.Down):
		return ocf.NotRunning, true, nil
	case seen.Any(daemon.Down) || seen.Any(daemon.Frozen):
		return failed, true, fmt.Errorf("ovsdb-server has failed: %v", seen)
	case seen.Any(daemon.Busy) && a.since(a.common.BusySince) > maxBusy:
		return failed, true, fmt.Errorf("ovsdb-server has not answered for %v: %v", maxBusy, seen)
	case seen.Any(daemon.Busy):
		return healthy, true, nil
	}
	return ocf.Success, false, nil
}

// isMaster says whether Pacemaker made active servers so. If not, they turned
// active by themselves, as a backup does on any replication error.
func (a *Agent) isMaster(ctx context.Context, expected ocf.Role) bool {
	if expected != ocf.AnyRole {
		return expected == ocf.Promoted
	}
	if a.leading() != nil {
		return true
	}
	view, err := a.Pacemaker.View(ctx)
	if err != nil {
		// Pacemaker demotes a master that it did not expect.
		return a.following() == nil
	}
	return view.LastMaster == a.Node && a.following() == nil
}
