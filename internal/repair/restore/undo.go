package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/undo"
)

// northdsHeadStart is how long northd gets to receive the rows before it may act, beside twice the time that they took to write.
const northdsHeadStart = time.Second

// Undo is the plan to bring deleted rows back into a live NB or IC-NB.
type Undo struct {
	undo.Plan `json:",embed"`
	Since     time.Time     `json:"since"`
	Until     time.Time     `json:"until,omitzero"`
	Gaps      []history.Gap `json:"gaps"`
	// Began is where the log begins, if that is within the window.
	Began time.Time `json:"began,omitzero"`
	// Candidates is set if the clock went back over an end of the window.
	Candidates history.Candidates `json:"candidates,omitzero"`
	// Loss is what the window was taken from, if it was.
	Loss *history.Loss `json:"loss"`
	// Held says that the brake holds northd, and Releases that the plan brings back enough to end that.
	Held     bool `json:"held"`
	Releases bool `json:"releases"`

	db    ovn.DB
	brake brake.State
}

// PlanUndo changes nothing. Without a start, the window is that of the brake's hold, or else of the last loss.
func PlanUndo(ctx context.Context, h node.Host, db ovn.DB, source history.Source, window undo.Window, only dbfile.Selection) (u Undo, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if u.db = db; db == ovn.NB {
		u.brake, _ = h.Brake(ctx) // the rows can come back without SB
	}
	if u.Held = u.brake.Hold != nil; window.Since.IsZero() {
		if window, err = u.findWindow(ctx, source, window.Until); err != nil {
			return u, err
		}
	}
	u.Since, u.Until = window.Since, window.Until
	deletions, err := undo.Find(ctx, source, window)
	if err != nil {
		return u, err
	} else if u.Gaps = deletions.Gaps; deletions.Began.After(u.Since) {
		u.Began = deletions.Began
	}
	u.Candidates = deletions.Candidates
	debug.FreeOSMemory()
	now, err := u.live(ctx, h)
	if err != nil {
		return u, err
	}
	u.Plan = deletions.Plan(now, only)
	u.Releases = u.Held && deletions.Any && len(only) == 0 && len(u.Conflicts) == 0 && u.Until.IsZero() && u.Since.Before(u.brake.Hold.Since.Add(time.Second))
	return u, nil
}

func (u *Undo) findWindow(ctx context.Context, source history.Source, until time.Time) (undo.Window, error) {
	log, loss, err := history.OpenToLastLoss(ctx, source, time.Now())
	if err != nil {
		return undo.Window{}, err
	}
	defer log.Close()
	if hold := u.brake.Hold; hold != nil {
		// Whatever has been deleted since would reach the instances once the hold ends.
		since, _, found := log.BurstNear(hold.Since)
		if !found {
			since = hold.Since
		}
		if loss != nil && loss.Time.Before(since) && !loss.End.Before(since) {
			since, u.Loss = loss.Time, loss
		}
		return undo.Window{Since: since, Until: until}, nil
	} else if loss == nil {
		return undo.Window{}, errors.New("no loss is on record here; for fewer rows than count as one, say when they were deleted, as in: ovndb-ocf undo --since 10m")
	}
	u.Loss = loss
	return undo.Window{Since: loss.Time, Until: cmp.Or(until, loss.End), FileBegan: loss.FileBegan()}, nil
}

func (u Undo) live(ctx context.Context, h node.Host) (*ovsdb.Database, error) {
	conn, err := h.Dial(ctx, u.db)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := undo.Check(ctx, conn, u.db); errors.Is(err, undo.ErrOldServer) {
		return nil, fmt.Errorf("%w, so this server cannot undo; to restore all of %v as it was before, run:\n    ovndb-ocf restore --at %s",
			err, u.db, u.Since.Add(-time.Millisecond).Local().Format(history.ExactTime))
	} else if err != nil {
		return nil, err
	}
	return undo.Live(ctx, conn, u.db)
}

// Run saves the node's copy, applies the plan, and releases the brake if that is planned. Once begun, it is better finished than interrupted.
func (u Undo) Run(ctx context.Context, h node.Host) (saved snapshot.Snapshot, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	var took time.Duration
	if u.Rows > 0 {
		if saved, err = h.Save(ctx, snapshot.BeforeRestore); err != nil {
			return saved, fmt.Errorf("nothing was changed, because this node's copy could not be saved: %w; run this on another node", err)
		}
		conn, err := h.Dial(ctx, u.db)
		if err != nil {
			return saved, err
		}
		defer conn.Close()
		began := time.Now()
		if err := u.Apply(ctx, conn, u.db); err != nil {
			return saved, err
		}
		took = time.Since(began)
		h.Record(events.Override, u.Tables, "an operator undid the deletions in %v from %s on; %d rows came back", u.db, u.Since.UTC().Format(time.RFC3339), u.Rows)
	}
	if u.Releases {
		if err := cmp.Or(process.Sleep(ctx, northdsHeadStart+2*took), u.release(ctx, h)); err != nil {
			return saved, fmt.Errorf("the plan's rows are back, and the brake still holds: %w; run this again, or: ovndb-ocf brake release", err)
		}
	}
	return saved, nil
}

// release goes by the rows as they are now, since the plan knows neither what preceded the journal nor what a client has deleted since.
func (u Undo) release(ctx context.Context, h node.Host) error {
	var conns ovn.Pair[*ovsdb.Conn]
	for _, db := range ovn.Both {
		conn, err := h.Dial(ctx, db)
		if err != nil {
			return err
		}
		defer conn.Close()
		conns[db] = conn
	}
	exposed, err := brake.Exposed(ctx, conns[ovn.NB], conns[ovn.SB])
	if err != nil {
		return err
	} else if exposed >= min(u.brake.Ports, max(u.brake.Hold.Ports, 1)) {
		return fmt.Errorf("NB still lacks %d bound ports", exposed)
	}
	return h.ReleaseBrake(ctx, u.brake)
}
