package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/status"
)

// masterTimeout leaves a large master the time to count its rows.
const masterTimeout = 10 * time.Second

// gatherStatus changes nothing, and does without whatever it cannot reach.
func gatherStatus(c *cli.Context, w world) (status.Status, error) {
	s, err := findSiteOrDefaults(c, w)
	if err != nil {
		return status.Status{}, err
	}
	shelf := newShelf(s, "")
	e := status.Evidence{Now: time.Now(), Node: s.node, Resource: s.resource.Parent, Fault: s.fault, View: s.view(), Policy: s.config.Policy}
	if bundle, bundled := s.resource.Bundle(); bundled {
		e.Bundle, e.InContainer = &bundle, s.inContainer
	}
	e.Snapshots, _ = shelf.list()              // "snapshot verify" reports those that cannot be opened
	e.Events, _ = events.Read(shelf.dirs()...) // "events" reports a log that cannot be read
	if err := shelf.readOwn(c, &e); err != nil {
		return status.Status{}, err
	}
	if s.runsRaft() {
		nodes, err := raftNodes(c, s)
		if err != nil {
			return status.Status{}, err
		}
		e.Raft = askRaft(c.Context, nodes).Databases
	} else if s.fault == nil {
		ctx, cancel := context.WithTimeout(c.Context, clusterTimeout)
		defer cancel()
		e.RunsShellAgent = s.runsShellAgent(ctx)
		if e.View = s.cluster.WithReports(ctx, e.View); e.View.Master() != "" {
			// The sockets are read after the reports, which name links that may be new.
			e.Sockets = append([]process.Socket{}, process.Established()...)
			e.Master, e.MasterFault = s.askMaster(ctx)
		}
	}
	return e.Judge(), nil
}

func (s shelf) readOwn(c *cli.Context, e *status.Evidence) error {
	pair, survey, err := s.openCopy(c)
	if err != nil {
		return c.Err() // a bundle's host may have no files at all
	}
	defer pair.Close()
	if errors.Is(pair.Err(ovn.NB), fs.ErrPermission) {
		return fmt.Errorf("%w; run this as root", pair.Err(ovn.NB))
	}
	if survey.Files[ovn.NB].Missing && survey.Files[ovn.SB].Missing {
		return nil
	}
	e.Own, e.Files, e.NBFile = &survey.Copy, survey.Files, pair.Path(ovn.NB)
	if bundle, onHost := s.bundle(); onHost && dbfile.FileID(filepath.Join(bundle.DBDir(), ovn.NB.FileName())) == dbfile.FileID(e.NBFile) {
		e.NBFile = filepath.Join(bundle.DBDir(), ovn.NB.FileName())
	}
	e.Disk = dbfile.DiskOf(e.NBFile, survey.Files[ovn.NB].Length+survey.Files[ovn.SB].Length)
	if pair.Files[ovn.NB] == nil {
		return nil
	}
	if h, err := history.Read(c.Context, pair.Files[ovn.NB], pair.Sizes[ovn.NB]); err == nil {
		if loss, found := h.Unhealed(); found {
			e.Loss = &loss
		}
	}
	return nil
}

// askMaster goes the way that clients go. A host that lacks the credentials finds no fault.
func (s site) askMaster(ctx context.Context) (*guard.Copy, error) {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	network := s.config.Network
	for _, endpoint := range network.Endpoints {
		if _, err := endpoint.TLSConfig(); err != nil {
			return nil, nil //nolint:nilerr // that says nothing of the master
		}
	}
	master, err := network.AskMaster(ctx)
	switch {
	case errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("it does not answer at master_ip, %v", network.MasterIP)
	case err != nil:
		return nil, fmt.Errorf("a client at master_ip, %v, gets: %w", network.MasterIP, err)
	case !master.Writable:
		return nil, fmt.Errorf("a read-only server answers at master_ip, %v", network.MasterIP)
	}
	schemas := guard.Schemas{NB: string(master.Schemas[ovn.NB].Version), SB: string(master.Schemas[ovn.SB].Version)}
	return &guard.Copy{Head: master.Head, Counts: master.Counts, Schemas: schemas}, nil
}
