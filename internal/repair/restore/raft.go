package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/admin"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/progress"
)

// servicePatience is how long a node that waited is given to serve its new file.
const servicePatience = time.Minute

// raftTarget gives a database its rows in one transaction where it can, since no member's file then goes back in time.
// Otherwise it creates the database's cluster anew.
type raftTarget struct{ node.Host }

// raftPlan has rows for the first of the state's databases, or a new cluster. It may have a new cluster for the second.
type raftPlan struct {
	Plan
	rows *rowsStep
	// creations has NB's first.
	creations []admin.Recovery
}

type rowsStep struct {
	raft.Node
	source admin.Rows
}

// HasMember reports whether any node answers as the member of a database's cluster, with or without quorum.
func HasMember(ctx context.Context, h node.Host, db ovn.DB) (bool, error) {
	n, err := memberOf(ctx, h, db)
	if err != nil {
		return false, err
	}
	return hasMember(admin.PeerStates(ctx, &n)), nil
}

func hasMember(states raftguard.PeerStates) bool {
	return len(raftguard.ClustersIn(states.Answers)) > 0
}

func memberOf(ctx context.Context, h node.Host, db ovn.DB) (raft.Node, error) {
	nodes, err := h.Members().Nodes(ctx, []ovn.DB{db}, nil)
	if err != nil {
		return raft.Node{}, err
	}
	admin.Discover(ctx, &nodes[0])
	return nodes[0], nil
}

func (raftTarget) Scratch() (string, error) { return inTempDir() }

func (c raftTarget) Plan(ctx context.Context, state past.State, _ string) (Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	p := &raftPlan{Plan: Plan{State: state}}
	for side, path := range state.Paths {
		if path == "" {
			continue
		}
		n, err := memberOf(ctx, c.Host, ovn.DB(side).In(c.Pair().IsInterconnect()))
		if err == nil {
			err = p.add(ctx, n, path)
		}
		if err != nil {
			return p.Plan, err
		}
	}
	p.remark("The present copy is saved first.")
	p.run = p.carryOut
	return p.Plan, nil
}

func (p *raftPlan) add(ctx context.Context, n raft.Node, path string) error {
	defer progress.Begin(ctx, "comparing with the cluster").End()
	peers, err := admin.PeerStatesWithFile(ctx, &n)
	if err != nil {
		return err
	}
	source, err := admin.OpenRows(ctx, n, path)
	if err != nil {
		return err
	}
	source.Name = p.State.Name
	clusters := raftguard.ClustersIn(peers.Answers)
	hasQuorum := len(clusters) == 1 && clusters[0].HasQuorum()
	isOfCluster := hasQuorum && clusters[0][0].Lineage == source.Lineage
	isAlone := slices.Contains(p.State.Paths[:], "")
	switch {
	case isOfCluster && p.rows != nil:
		p.remark("northd then brings %v up to date.", n.DB)
		return nil
	case isOfCluster && p.creations == nil, hasQuorum && isAlone:
		return p.addRows(ctx, n, source)
	}
	return p.addCreation(ctx, admin.Recovery{Node: n, Rows: source, Peers: peers})
}

func (p *raftPlan) addRows(ctx context.Context, n raft.Node, source admin.Rows) error {
	_, differences, err := admin.PlanRestore(ctx, n, source)
	if err != nil {
		return err
	}
	p.rows, p.Wanted = &rowsStep{n, source}, n.DB.Counts(source.Count).Brief()
	for _, d := range differences {
		p.Effects.Add(n.DB, d)
	}
	p.remark("%v gets those rows on every member, in one transaction.", n.DB)
	return nil
}

// addCreation refuses what "raft recover" would of a cluster without quorum, unless the operator has named the time.
func (p *raftPlan) addCreation(ctx context.Context, r admin.Recovery) error {
	n := r.Node
	if err := admin.MayReplace(ctx, n); err != nil {
		return err
	}
	hasQuorum := slices.ContainsFunc(raftguard.ClustersIn(r.Peers.Answers), raftguard.Cluster.HasQuorum)
	if !hasQuorum && !p.State.IsChosen {
		if err := r.Peers.MayRecreate(admin.Describe(n, r.Rows)); err != nil {
			return fmt.Errorf("%v: %w; see: ovndb-ocf raft recover --help; or to go on, run ovndb-ocf restore with --at now", n.DB, err)
		}
	}
	p.creations = append(p.creations, r)
	p.remark("%v: %v creates a new cluster from %s (%s), and the other members join it.",
		n.DB, n.Address, r.Rows.Name, n.DB.Counts(r.Rows.Count).Brief())
	for _, peer := range r.Peers.Answers {
		isSilent := peer.Standing == raftguard.Silent || peer.Standing == raftguard.Unresponsive
		if peer.Standing == raftguard.Member || peer.Counts.Size() > 0 {
			p.remark("  - %v sets its present file (%s) aside.", peer.Address, peer.Counts.Brief())
		} else if isSilent && peer.Address != n.Address {
			p.remark("  - %v does not answer, and may hold a later copy.", peer.Address)
		}
	}
	return nil
}

func (p *raftPlan) carryOut(ctx context.Context) (outcome []string, err error) {
	if err := p.prepare(ctx); err != nil {
		return nil, fmt.Errorf("nothing was changed: %w", err)
	}
	var putBack func(context.Context) error
	if p.rows != nil {
		putBack, err = admin.Restore(ctx, p.rows.Node, p.rows.source)
		if err != nil {
			return nil, err
		}
	}
	for i, r := range p.inSafeOrder() {
		replaced, left, err := r.Supersede(ctx)
		if replaced.Cluster != "" {
			outcome = append(outcome, replaced.Sentences(r.Node.DB)...)
		}
		switch {
		case err != nil && replaced.Cluster == "" && putBack != nil:
			return nil, p.afterPuttingBack(putBack(ctx), fmt.Errorf("%v: %w", r.Node.DB, err))
		case err != nil && i > 0:
			return outcome, fmt.Errorf("%v is restored, but %v is not: %w; mend that, and run this again",
				r.Node.DB.Other(), r.Node.DB, err)
		case err != nil:
			return outcome, fmt.Errorf("%v: %w", r.Node.DB, err)
		case len(left) > 0:
			// northd on the old NB would delete from the restored SB.
			return outcome, fmt.Errorf("%v: %v stay in the old cluster; "+
				"run there: ovndb-ocf raft repair --keep %v; then run this command again",
				r.Node.DB, left, replaced.Cluster)
		}
	}
	if err := p.awaitService(ctx); err != nil {
		return append(outcome, fmt.Sprintf("Restored, but not served yet: %v; see: ovndb-ocf status", err)), nil
	}
	return append(outcome, "Restored. The cluster serves it."), nil
}

// prepare saves the copy. It also writes each new cluster's file on trial, so that no later step fails for its rows or for room.
func (p *raftPlan) prepare(ctx context.Context) error {
	for _, r := range p.creations {
		if err := r.Rehearse(ctx); err != nil {
			return fmt.Errorf("%v: %w", r.Node.DB, err)
		}
	}
	if p.rows != nil {
		return admin.SaveBeforeRestore(ctx, p.rows.Node)
	}
	return admin.SaveBeforeRestore(ctx, p.creations[0].Node)
}

func (p *raftPlan) afterPuttingBack(failure, cause error) error {
	if failure != nil {
		return fmt.Errorf("%w; %v stays restored, because it could not be put back: %w", cause, p.rows.DB, failure)
	}
	return fmt.Errorf("nothing was changed: %w", cause)
}

// inSafeOrder has NB first if that has a cluster, since northd on the old NB would delete from the restored SB.
// Otherwise SB goes first, since nodes that wait would make a new SB for the restored NB.
func (p *raftPlan) inSafeOrder() []admin.Recovery {
	creations := slices.Clone(p.creations)
	if len(creations) > 0 && !hasMember(creations[0].Peers) {
		slices.Reverse(creations)
	}
	return creations
}

// awaitService says why a cluster that has been created takes no clients on this node, or returns nil.
func (p *raftPlan) awaitService(ctx context.Context) error {
	defer progress.Begin(ctx, "waiting for the cluster").End()
	ctx, cancel := context.WithTimeout(ctx, servicePatience)
	defer cancel()
	for _, r := range p.creations {
		n := r.Node
		_, runnerLock := raft.RunFile(n.Layout, n.DB)
		for {
			fault := admin.Ready(ctx, n, false)
			if fault == nil {
				break
			}
			isStopped := !n.Runs() && !process.IsLocked(runnerLock)
			if isStopped || process.Sleep(ctx, 100*time.Millisecond) != nil {
				return fmt.Errorf("%v: %w", n.DB, fault)
			}
		}
	}
	return nil
}
