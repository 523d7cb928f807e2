package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/ovnctl"
)

// localMembers finds each database as it is on this host, without a question to any server. A container's
// host has the members' files in another directory than the one that they name.
func (h Host) localMembers() (members []raft.Node, hasRun []bool) {
	layout := h.Replica().layout
	_, onHost := h.Bundle()
	find := func() {
		members, hasRun = make([]raft.Node, len(ovn.All)), make([]bool, len(ovn.All))
		for _, db := range ovn.All {
			members[db], hasRun[db] = raft.Find(layout, db, onHost, h.Config.Retention)
		}
	}
	find()
	if onHost || layout.IsPrivate || h.Resource.ID != "" || slices.ContainsFunc(members, raft.Node.IsHere) {
		return members, hasRun
	}
	usual, usualHasRun := members, hasRun
	layout.DBDir, layout.RunDir, onHost = raft.HostDir, raft.HostDir, true
	find()
	if !slices.ContainsFunc(members, raft.Node.IsHere) {
		return usual, usualHasRun
	}
	return members, hasRun
}

// RaftDBs lists the databases that run under Raft here, by pairs. Under Pacemaker, the resource's mode decides for NB and SB.
func (h Host) RaftDBs() (dbs []ovn.DB) {
	members, _ := h.localMembers()
	for _, member := range members {
		isHere := member.IsHere() || members[member.DB.Other()].IsHere()
		if h.Resource.ID != "" && !member.DB.IsInterconnect() {
			isHere = h.Config.Raft != nil
		}
		if isHere {
			dbs = append(dbs, member.DB)
		}
	}
	return dbs
}

// RunsRaft reports whether the pair that a command is about runs under Raft.
func (h Host) RunsRaft() bool { return slices.Contains(h.RaftDBs(), h.Pair()) }

// Pair returns NB, or IC-NB if the command is about the interconnect or the host has nothing else.
func (h Host) Pair() ovn.DB {
	if dbs := h.RaftDBs(); h.Interconnect || h.Resource.ID == "" && len(dbs) > 0 && dbs[0].IsInterconnect() {
		return ovn.ICNB
	}
	return ovn.NB
}

// ownPair returns the members of that pair, unless it is the resource's or does not run under Raft.
func (h Host) ownPair() (pair []raft.Node) {
	if nb := h.Pair(); nb.IsInterconnect() || h.Resource.ID == "" && h.RunsRaft() {
		members, _ := h.localMembers()
		return members[nb : nb.Other()+1]
	}
	return nil
}

// RaftNodes finds this node's part in some databases, whatever started them. Configure, unless it
// is nil, has the last word; it gets the options file that applies, or "".
func (h Host) RaftNodes(ctx context.Context, dbs []ovn.DB, configure func(*raft.Config, string) error) (nodes []raft.Node, err error) {
	if configure == nil {
		configure = func(config *raft.Config, file string) error { return ovnctl.Configure(ctx, config, file, nil) }
	}
	members, hasRun := h.localMembers()
	for _, db := range dbs {
		member, optionsFile := members[db], ""
		if r := h.Replica(); h.Config.Raft != nil && !db.IsInterconnect() {
			if !hasRun[db] {
				member.Config, err = r.Config.Member(ctx, db, r.layout, r.Node, h.View())
				member.Schema = members[db].Schema
			}
			member.Stores, member.Pacemaker = h.Stores(), &h.Cluster
		} else if !hasRun[db] {
			optionsFile = ovnctl.UsualFile(db)
		}
		found := member.Config
		misconfigured := configure(&member.Config, optionsFile)
		if err := cmp.Or(err, misconfigured); err != nil {
			return nil, err
		}
		if found.Schema == "" {
			// On a container's host, the paths in its options lead nowhere.
			member.Server, member.File, member.Schema = found.Server, found.File, ""
		}
		member.Name, member.Log = h.Name, decisionLog{quietLog, h.Name, func() string { return member.Stores[0].Dir }}
		nodes = append(nodes, member)
	}
	return nodes, nil
}

// Depth says when the members' rows are compared. They always are if their counts differ.
type Depth int

// The depths.
const (
	ByCounts Depth = iota
	IfSmall
	EveryRow
)

// AskRaft judges each database of which some node answers.
func AskRaft(ctx context.Context, nodes []raft.Node, depth Depth) (databases []status.Database) {
	for _, member := range nodes {
		peers := admin.PeerStates(ctx, &member)
		if len(peers.Answers) == 0 {
			continue
		}
		compared := depth == ByCounts || (depth == EveryRow || raft.IsSmall(peers)) && member.CompareRows(ctx, peers)
		db := status.Diagnose(peers)
		db.NoteLostWrites(admin.OpenLosses(member, peers.Answers))
		if !compared && depth == EveryRow {
			db.Warnings = append(db.Warnings, "the members' rows could not be compared")
		}
		if own, err := member.Status(ctx); err == nil && !own.Joining {
			db.Log = &own.Log
		}
		// Status judges NB's log, with all else that it knows of NB.
		if member.DB.IsInterconnect() {
			if log, err := history.Open(ctx, history.FileSource(member.File), time.Time{}, time.Time{}); err == nil {
				db.NoteLoss(openLoss(log, journal.Journal{DB: member.DB, Stores: member.Stores.Dirs()}), time.Now())
				log.Close()
			}
		}
		databases = append(databases, db)
	}
	return databases
}
