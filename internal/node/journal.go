package node

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// Journal returns this node's journal of a database, whatever runs the server.
func (h Host) Journal(db ovn.DB) journal.Journal {
	j, _ := h.locate(db)
	return j
}

// locate also returns the database's server, with its sockets as this host has them.
func (h Host) locate(db ovn.DB) (journal.Journal, daemon.Server) {
	h.Interconnect = db.IsInterconnect()
	r := h.Replica()
	j := journal.Journal{DB: db, Stores: h.Stores().Dirs(), Paths: r.servers.Paths}
	if pair := h.Members().ownPair(); pair != nil {
		j.Paths = func() ovn.Pair[string] { return ovn.Pair[string]{pair[ovn.NB].File, pair[ovn.SB].File} }
		if h.StoreDir == "" {
			j.Stores = pair[db.Side()].Stores.Dirs()
		}
		return j, pair[db.Side()].Server
	}
	if _, onHost := h.Bundle(); onHost {
		j.Paths = func() ovn.Pair[string] {
			if !r.servers.File(ovn.NB).IsInUse() {
				if paths, _, found := dbfile.FindLive(); found {
					return paths
				}
			}
			return r.servers.Paths()
		}
	}
	return j, daemon.ServerIn(r.layout, db)
}

// CloudLineage returns that of the NB whose journal is given, or "" if it has no networks.
func CloudLineage(ctx context.Context, j journal.Journal) guard.Lineage {
	lineage, _ := cloudIn(ctx, j.Path())
	return lineage
}
