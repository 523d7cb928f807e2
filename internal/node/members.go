package node

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/ovnctl"
)

// Members is this node's part in each Raft cluster, as its files show that. No server has been asked.
type Members struct {
	// found and hasRun have an entry for every database, as raft.Find gives it.
	found  []raft.Node
	hasRun []bool

	name guard.Node
	// hasResource says that Pacemaker runs NB and SB, and interconnect that the command is about the other pair.
	hasResource, interconnect bool
	// fromResource completes a member of NB or SB. It is nil unless the resource has mode=raft.
	fromResource func(ctx context.Context, n *raft.Node, hasRun bool) error
}

// Members finds them. A container's host has the members' files in another directory than the one that they name.
func (h Host) Members() Members {
	layout := h.Replica().layout
	_, onHost := h.Bundle()
	m := findMembers(layout, onHost, h.Config.Retention)
	if !onHost && !layout.IsPrivate && h.Resource.ID == "" && !m.areHere() {
		if elsewhere, found := findElsewhere(layout, h.Config.Retention); found {
			m = elsewhere
		}
	}
	m.name, m.hasResource, m.interconnect = h.Name, h.Resource.ID != "", h.Interconnect
	if h.Config.Raft != nil {
		m.fromResource = h.completeMember
	}
	return m
}

func (h Host) completeMember(ctx context.Context, n *raft.Node, hasRun bool) (err error) {
	n.Stores, n.Pacemaker = h.Stores(), &h.Pacemaker
	if hasRun {
		return nil
	}
	r, schema := h.Replica(), n.Schema
	n.Config, err = r.Config.Member(ctx, n.DB, r.layout, r.Node, h.View())
	n.Schema = schema
	return err
}

// RunsRaft reports whether the pair that a command is about runs under Raft.
func (h Host) RunsRaft() bool { return h.Members().runsRaft() }

// Pair returns NB, or IC-NB if the command is about the interconnect or the host has nothing else.
func (h Host) Pair() ovn.DB { return h.Members().pair() }

func findMembers(layout ovn.Layout, onHost bool, retention snapshot.Retention) Members {
	m := Members{found: make([]raft.Node, len(ovn.All)), hasRun: make([]bool, len(ovn.All))}
	for _, db := range ovn.All {
		m.found[db], m.hasRun[db] = raft.Find(layout, db, onHost, retention)
	}
	return m
}

func (m Members) areHere() bool { return slices.ContainsFunc(m.found, raft.Node.IsHere) }

// DBs lists the databases that run under Raft here, by pairs. Under Pacemaker, the resource's mode decides for NB and SB.
func (m Members) DBs() (dbs []ovn.DB) {
	for _, n := range m.found {
		isHere := n.IsHere() || m.found[n.DB.Other()].IsHere()
		if m.hasResource && !n.DB.IsInterconnect() {
			isHere = m.fromResource != nil
		}
		if isHere {
			dbs = append(dbs, n.DB)
		}
	}
	return dbs
}

func (m Members) runsRaft() bool { return slices.Contains(m.DBs(), m.pair()) }

func (m Members) pair() ovn.DB {
	dbs := m.DBs()
	if m.interconnect || !m.hasResource && len(dbs) > 0 && dbs[0].IsInterconnect() {
		return ovn.ICNB
	}
	return ovn.NB
}

// ownPair returns the members of that pair, unless it is the resource's or does not run under Raft.
func (m Members) ownPair() []raft.Node {
	nb := m.pair()
	if nb.IsInterconnect() || !m.hasResource && m.runsRaft() {
		return m.found[nb : nb.Other()+1]
	}
	return nil
}

// Configurer has the last word on a member's configuration. It gets the options file that applies, or "".
type Configurer func(config *raft.Config, optionsFile string) error

// Nodes returns this node's part in some databases, whatever started them. Configure may be nil.
// With no database it takes those that run here, or on a host that has none NB and SB, whose peers can still be asked.
func (m Members) Nodes(ctx context.Context, dbs []ovn.DB, configure Configurer) (nodes []raft.Node, err error) {
	if len(dbs) == 0 {
		dbs = m.DBs()
	}
	if len(dbs) == 0 {
		dbs = ovn.Both[:]
	}
	if configure == nil {
		configure = func(config *raft.Config, file string) error { return ovnctl.Configure(ctx, config, file, nil) }
	}
	for _, db := range dbs {
		n, optionsFile := m.found[db], ""
		if m.fromResource != nil && !db.IsInterconnect() {
			err = m.fromResource(ctx, &n, m.hasRun[db])
		} else if !m.hasRun[db] {
			optionsFile = ovnctl.UsualFile(db)
		}
		if err != nil {
			return nil, err
		}
		found := n.Config
		if err := configure(&n.Config, optionsFile); err != nil {
			return nil, err
		}
		if found.Schema == "" {
			// On a container's host, the paths in its options lead nowhere.
			n.Server, n.File, n.Schema = found.Server, found.File, ""
		}
		n.Name, n.Log = m.name, decisionLog{quietLog, m.name, func() string { return n.Stores[0].Dir }}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// Node is Nodes for one database, as it is configured.
func (m Members) Node(ctx context.Context, db ovn.DB) (raft.Node, error) {
	nodes, err := m.Nodes(ctx, []ovn.DB{db}, nil)
	if err != nil {
		return raft.Node{}, err
	}
	return nodes[0], nil
}
