package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// saver returns the step that saves the copy before something replaces it.
func (a *Agent) saver(reason snapshot.Reason) dbfile.Saver {
	return func(ctx context.Context) error {
		_, err := a.save(ctx, reason)
		a.noteSnapshot(reason, err)
		return err
	}
}

func (a *Agent) noteSnapshot(reason snapshot.Reason, err error) {
	a.common.SnapshotAt, a.common.SnapshotFault = a.Clock.Now(), ""
	if err != nil {
		a.common.SnapshotFault = fmt.Sprintf("snapshots are failing (%s); see the log, and free disk space", reason)
	}
}

// save leaves the memory alone.
func (a *Agent) save(ctx context.Context, reason snapshot.Reason) (snapshot.Snapshot, error) {
	saved, err := a.Snapshots.Save(ctx, reason)
	if err == nil && saved.ID != "" && reason != snapshot.Periodic {
		a.Log.Infof("saved the copy (stamp %v, %d ports) in %s", saved.Copy.Stamp, saved.Copy.Counts.Ports, saved.Dir)
	}
	return saved, err
}

// savePeriodically is for monitors, whose time is not outage time.
func (a *Agent) savePeriodically(ctx context.Context) {
	interval := a.Config.SnapshotInterval
	if a.common.SnapshotFault != "" {
		interval = min(interval, followerAudit)
	}
	switch {
	case a.common.SnapshotAt.IsZero():
		// The first comes soon after a start, but not in the transition that made it.
		a.common.SnapshotAt = a.Clock.Now().Add(min(masterAudit-interval, 0))
	case interval > 0 && ctx.Err() == nil && a.isDue(a.common.SnapshotAt, interval):
		fault := a.common.SnapshotFault
		a.warn("periodic snapshot", a.saver(snapshot.Periodic)(ctx))
		if a.common.SnapshotFault != fault {
			a.common.Audited = never
		}
	}
}

// syncAdvice is the way to get back what no copy has.
const syncAdvice = "to have Neutron write them again, run neutron-ovn-db-sync-util with --ovn-neutron_sync_mode repair"

// lostRows says what a copy may lack, by the rows of it that SB still has.
func lostRows(survey dbfile.Survey) string {
	const named = 10
	total := survey.Copy.OrphanDatapaths + survey.Copy.OrphanBindings
	if total == 0 {
		return syncAdvice
	}
	names := strings.Join(survey.Orphans[:min(named, len(survey.Orphans))], ", ")
	if total > named {
		names += fmt.Sprintf(" and %d more", total-named)
	}
	return fmt.Sprintf("NB lacks %d rows that SB still knows (%s); %s", total, names, syncAdvice)
}
