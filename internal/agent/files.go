package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
)

const (
	// scrubInterval is short enough that either role's monitor finds damage within a minute.
	scrubInterval = 25 * time.Second
	// rereadInterval is for damage that leaves a file's dates alone.
	rereadInterval = time.Hour
)

// checkDisk has the next look at the cluster come now if the disk has filled, or has room again.
func (a *Agent) checkDisk() {
	state := a.Files.Disk().State
	if state == a.common.Disk {
		return
	}
	if state == guard.DiskOK {
		a.warn("reserve room for a seal", a.Files.Reserve())
	}
	if a.common.Disk != "" || state != guard.DiskOK {
		a.common.Audited = never
	}
	a.common.Disk = state
}

// lookAfterFiles is a monitor's care for the copy on disk. The first monitor in a
// role leaves it to the next, because the VIP may be waiting for that one.
func (a *Agent) lookAfterFiles(ctx context.Context) {
	common := &a.common
	switch {
	case a.leading() != nil && !a.isDue(a.leading().Since, vipDelay):
	case common.ScrubbedAt.IsZero():
		common.ScrubbedAt = a.Clock.Now().Add(vipDelay - scrubInterval)
	case a.isDue(common.ScrubbedAt, scrubInterval):
		if !common.ScrubbedAt.Truncate(rereadInterval).Equal(a.Clock.Now().Truncate(rereadInterval)) {
			common.Scrubbed = daemon.Scrubbed{}
		}
		common.ScrubbedAt = a.Clock.Now()
		a.scrub(ctx)
	}
}

// vipDelay is how long after a promotion Pacemaker may still have the VIP to start.
const vipDelay = 5 * time.Second

// scrub finds a file that was damaged under its server, and has it written again from that server's memory.
func (a *Agent) scrub(ctx context.Context) {
	// Other servers hold no more than their files did, and a failed write leaves a file shorter than its server thinks.
	if !a.common.Synced || a.common.Disk == guard.DiskFull {
		return
	}
	faults, passed := a.Files.Scrub(ctx, a.common.Scrubbed)
	a.common.Scrubbed = passed
	var unmended string
	for _, fault := range faults {
		if err := a.mend(ctx, fault); err != nil {
			unmended = fault.String()
			if unmended != a.common.FileFault {
				a.Log.Record(events.Damage, fault, "%v; it cannot be written again from the server's memory: %v", fault, err)
			}
		}
	}
	if unmended != a.common.FileFault {
		a.common.FileFault, a.common.Audited = unmended, never
	}
}

func (a *Agent) mend(ctx context.Context, fault daemon.FileFault) error {
	// A resync that has failed leaves the server empty, and the rows in the log.
	if head, err := a.Servers.Head(ctx); err != nil || !head.Lineages.Complete() {
		return cmp.Or(err, errors.New("the server holds nothing"))
	}
	kept, err := a.Files.Mend(ctx, fault.DB)
	if err == nil {
		const message = "%v; kept it as %s, and wrote a sound one from the server's memory, so nothing is lost"
		a.Log.Record(events.Damage, fault, message, fault, kept)
		a.common.Audited = never
	}
	return err
}
