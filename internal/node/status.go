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
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/check"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// masterTimeout leaves a large master the time to count its rows.
const masterTimeout = 10 * time.Second

// Observer gathers the evidence that package status judges.
type Observer struct {
	// Now is the time by which the evidence is judged.
	Now func() time.Time

	// known has what the CIB has told already.
	known status.Evidence

	// checked makes what the checks may look at.
	checked func() check.Node

	findCopy  func() (ovn.DB, ovn.Pair[string], error)
	stores    snapshot.Stores
	events    EventLog
	journalOf func(ovn.DB) journal.Journal
	// mappedDir is where a bundle's host has the databases, and "" on any other node.
	mappedDir string

	members        Members
	brake          BrakeControl
	client         pacemaker.Client
	network        daemon.Network
	runsShellAgent func(context.Context) bool
}

// Observer returns one that looks from this host.
func (h Host) Observer() Observer {
	o := Observer{
		known: status.Evidence{Node: h.Name, Resource: h.Resource.Parent, Fault: h.Fault, View: h.View(), Policy: h.Config.Policy},
		Now:   time.Now, checked: h.checked, findCopy: h.findCopy, stores: h.Stores(), events: h.Events(), journalOf: h.Journal,
		members: h.Members(), brake: h.Brake(), client: h.Pacemaker, network: h.Config.Network, runsShellAgent: h.runsShellAgent,
	}
	if bundle, bundled := h.Resource.Bundle(); bundled {
		o.known.Bundle, o.known.InContainer = &bundle, h.inContainer
	}
	if bundle, onHost := h.Bundle(); onHost {
		o.mappedDir = bundle.DBDir()
	}
	return o
}

// runsShellAgent looks at the agent that Pacemaker runs for this node's replica.
func (h Host) runsShellAgent(ctx context.Context) bool {
	if local, onHost := h.Bundle(); onHost {
		return local.Runs && local.RunsAnotherAgent(ctx)
	}
	slot := install.Slot{Root: cmp.Or(h.system.Env("OCF_ROOT"), install.DefaultRoot)}
	return statefile.Exists(slot.Path()) && !slot.IsOurs()
}

// Status does without whatever it cannot reach. It writes only a question to northd,
// and on a node without networks, what the backup's place answers.
func (o Observer) Status(ctx context.Context, depth Depth) (status.Status, error) {
	e := o.known
	e.Now = o.Now()
	e.Snapshots = o.stores.Openable()
	e.Events, _ = o.events.Read() // "events" reports a log that cannot be read
	checked := o.checked()
	if err := o.readOwn(ctx, &e, &checked); err != nil {
		return status.Status{}, err
	}
	e.Saved = o.findSaved(ctx, e.Own)
	o.readProtection(ctx, &e)
	var members []raft.Node
	if o.members.runsRaft() {
		var err error
		members, err = o.members.Nodes(ctx, o.members.DBs(), nil)
		if err != nil {
			return status.Status{}, err
		}
		e.Raft = AskRaft(ctx, members, depth)
	} else if e.Fault == nil {
		ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
		defer cancel()
		e.RunsShellAgent, e.Corosync = o.runsShellAgent(ctx), o.client.Timeouts(ctx)
		e.View = o.client.WithReports(ctx, e.View)
		if e.View.Master() != "" {
			// The sockets are read after the reports, which name links that may be new.
			e.Sockets = append([]process.Socket{}, process.Established()...)
			e.MasterFault = o.askMaster(ctx, &e)
		}
	}
	e.Findings = runChecks(ctx, checked, e, members)
	return e.Judge(), nil
}

func (o Observer) readOwn(ctx context.Context, e *status.Evidence, checked *check.Node) error {
	db, paths, err := o.findCopy()
	if err != nil {
		return ctx.Err() // a bundle's host may have no files at all
	}
	pair := dbfile.Open(paths)
	defer pair.Close()
	pair.Interconnect = db.IsInterconnect()
	survey, rows, err := pair.Examine(ctx)
	if err != nil {
		return err
	}
	if !pair.Interconnect {
		checked.Rows = rows
	}
	if errors.Is(pair.Err(ovn.NB), fs.ErrPermission) {
		return fmt.Errorf("%w; run this as root", pair.Err(ovn.NB))
	}
	if survey.Files[ovn.NB].Missing && survey.Files[ovn.SB].Missing {
		return nil
	}
	e.Own, e.Files, e.NBFile = &survey.Copy, survey.Files, pair.Path(ovn.NB)
	e.Published = survey.Losses
	if mapped := filepath.Join(o.mappedDir, ovn.NB.FileName()); o.mappedDir != "" && dbfile.FileID(mapped) == dbfile.FileID(e.NBFile) {
		e.NBFile = mapped
	}
	e.Disk = dbfile.DiskOf(e.NBFile, survey.Files[ovn.NB].Length+survey.Files[ovn.SB].Length)
	if pair.Files[ovn.NB] == nil {
		return nil
	}
	if log, err := history.Read(ctx, pair.Files[ovn.NB], pair.Sizes[ovn.NB]); err == nil && !survey.Copy.Interconnect {
		readLosses(e, log, o.journalOf(ovn.NB))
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
func (o Observer) readProtection(ctx context.Context, e *status.Evidence) {
	nb := o.journalOf(o.members.pair())
	e.Backups = backup.ProgressOf(nb)
	if generations := nb.Generations(); len(generations) > 0 {
		e.Journal = &status.Journal{
			Since:     generations[0].Began,
			Recording: nb.IsRecorded(),
			Paused:    nb.IsPaused() || o.journalOf(nb.DB.Other()).IsPaused(),
		}
	}
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	if state, err := o.brake.State(ctx); err == nil {
		e.Brake = &status.Brake{State: state, Armed: brake.IsArmed(nb)}
		e.ServesNB = dbfile.FileAt(nb.Path()).IsInUse()
	}
}

// askMaster goes the way that clients go. A host that lacks the credentials finds no fault.
func (o Observer) askMaster(ctx context.Context, e *status.Evidence) error {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	network := o.network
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

// findSaved asks the backup. The replica reports what the node keeps, but from a container it cannot ask the place.
func (o Observer) findSaved(ctx context.Context, own *guard.Copy) *guard.Saved {
	if own != nil && !own.Counts.NBIsEmpty() || o.members.pair().IsInterconnect() {
		return nil
	}
	return findBackup(ctx, o.stores.Dirs(), statusPatience)
}
