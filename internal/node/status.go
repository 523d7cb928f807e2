package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// masterTimeout leaves a large master the time to count its rows.
const masterTimeout = 10 * time.Second

// Status changes nothing, and does without whatever it cannot reach.
func (h Host) Status(ctx context.Context, depth Depth) (status.Status, error) {
	stores := h.Stores()
	e := status.Evidence{
		Now: time.Now(), Node: h.Name, Resource: h.Resource.Parent,
		Fault: h.Fault, View: h.View(), Policy: h.Config.Policy,
	}
	if bundle, bundled := h.Resource.Bundle(); bundled {
		e.Bundle, e.InContainer = &bundle, h.inContainer
	}
	e.Snapshots = stores.Openable()
	e.Events, _ = h.Events() // "events" reports a log that cannot be read
	if err := h.readOwn(ctx, &e); err != nil {
		return status.Status{}, err
	}
	e.Saved = h.findSaved(ctx, e.Own)
	h.readProtection(ctx, &e)
	if h.RunsRaft() {
		nodes, err := h.RaftNodes(ctx, h.RaftDBs(), nil)
		if err != nil {
			return status.Status{}, err
		}
		e.Raft = AskRaft(ctx, nodes, depth)
	} else if h.Fault == nil {
		ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
		defer cancel()
		e.RunsShellAgent, e.Corosync = h.runsShellAgent(ctx), h.Cluster.Timeouts(ctx)
		e.View = h.Cluster.WithReports(ctx, e.View)
		if e.View.Master() != "" {
			// The sockets are read after the reports, which name links that may be new.
			e.Sockets = append([]process.Socket{}, process.Established()...)
			e.MasterFault = h.askMaster(ctx, &e)
		}
	}
	return e.Judge(), nil
}

func (h Host) readOwn(ctx context.Context, e *status.Evidence) error {
	pair, survey, err := h.OpenCopy(ctx)
	if err != nil {
		return ctx.Err() // a bundle's host may have no files at all
	}
	defer pair.Close()
	if errors.Is(pair.Err(ovn.NB), fs.ErrPermission) {
		return fmt.Errorf("%w; run this as root", pair.Err(ovn.NB))
	}
	if survey.Files[ovn.NB].Missing && survey.Files[ovn.SB].Missing {
		return nil
	}
	e.Own, e.Files, e.NBFile = &survey.Copy, survey.Files, pair.Path(ovn.NB)
	e.Published = survey.Losses
	if bundle, onHost := h.Bundle(); onHost && dbfile.FileID(filepath.Join(bundle.DBDir(), ovn.NB.FileName())) == dbfile.FileID(e.NBFile) {
		e.NBFile = filepath.Join(bundle.DBDir(), ovn.NB.FileName())
	}
	e.Disk = dbfile.DiskOf(e.NBFile, survey.Files[ovn.NB].Length+survey.Files[ovn.SB].Length)
	if pair.Files[ovn.NB] == nil {
		return nil
	}
	if log, err := history.Read(ctx, pair.Files[ovn.NB], pair.Sizes[ovn.NB]); err == nil && !survey.Copy.Interconnect {
		readLosses(e, log, h.Journal(ovn.NB))
	}
	return nil
}

// readLosses goes by NB's records. Where nothing watches for losses, it also counts the rows in the file's log,
// and asks the journal for what a compaction has taken from that.
func readLosses(e *status.Evidence, log *history.History, j journal.Journal) {
	if log.Database == nil {
		return
	}
	e.Losses, e.IsWatched = history.WithPending(history.RecordedBy(log.Database), j.Pending()), watch.WatchesLosses(j)
	if !e.IsWatched {
		e.Loss = openLoss(log, j)
	}
}

func openLoss(log *history.History, j journal.Journal) *history.Loss {
	if log.Database == nil {
		return nil
	} else if loss, found := log.Unhealed(); found {
		return &loss
	} else if loss := j.LastLoss(); loss != nil && loss.IsOpenIn(log.Database) {
		return loss
	}
	return nil
}

// readProtection looks at the journal and the brake.
func (h Host) readProtection(ctx context.Context, e *status.Evidence) {
	nb := h.Journal(h.Pair())
	e.Backups = backup.ProgressOf(nb)
	if generations := nb.Generations(); len(generations) > 0 {
		e.Journal = &status.Journal{
			Since:     generations[0].Began,
			Recording: nb.IsRecorded(),
			Paused:    nb.IsPaused() || h.Journal(nb.DB.Other()).IsPaused(),
		}
	}
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	if state, err := h.Brake(ctx); err == nil {
		e.Brake = &status.Brake{State: state, Armed: brake.IsArmed(nb)}
		e.ServesNB = dbfile.FileAt(nb.Path()).IsInUse()
	}
}

// askMaster goes the way that clients go. A host that lacks the credentials finds no fault.
func (h Host) askMaster(ctx context.Context, e *status.Evidence) error {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	network := h.Config.Network
	for _, endpoint := range network.Endpoints {
		if _, err := endpoint.TLSConfig(); err != nil {
			return nil // that says nothing of the master
		}
	}
	master, err := network.AskMaster(ctx)
	switch {
	case errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it does not answer at master_ip, %v", network.MasterIP)
	case err != nil:
		return fmt.Errorf("a client at master_ip, %v, gets: %w", network.MasterIP, err)
	case !master.Writable:
		return fmt.Errorf("a read-only server answers at master_ip, %v", network.MasterIP)
	}
	schemas := guard.Schemas{NB: string(master.Schemas[ovn.NB].Version), SB: string(master.Schemas[ovn.SB].Version)}
	e.Master = &guard.Copy{Head: master.Head, Counts: master.Counts, Schemas: schemas}
	e.Published = append(e.Published, master.Losses...)
	return nil
}

// runsShellAgent looks at the agent that Pacemaker runs for this node's replica.
func (h Host) runsShellAgent(ctx context.Context) bool {
	if replica, onHost := h.Bundle(); onHost {
		return replica.Runs && replica.RunsAnotherAgent(ctx)
	}
	slot := install.Slot{Root: cmp.Or(h.system.Env("OCF_ROOT"), install.DefaultRoot)}
	return statefile.Exists(slot.Path()) && !slot.IsOurs()
}

// AwaitEvent returns a function that sleeps until this node logs an event, or for a time, and one that ends that.
func (h Host) AwaitEvent() (await func(context.Context, time.Duration) error, stop func()) {
	changes := filewatch.New()
	arm := func() {
		for _, dir := range h.Stores().Dirs() {
			changes.OnReplace(events.PathIn(dir))
		}
	}
	arm()
	return func(ctx context.Context, timeout time.Duration) error {
		arm()
		return changes.Wait(ctx, timeout)
	}, changes.Close
}
