package raft

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// restoreAttempts allows for clients that write between the look at the cluster and the transaction.
const restoreAttempts = 5

// PlanRestore changes nothing. It returns how the cluster's rows, as side A, differ from a source's.
func (n Node) PlanRestore(ctx context.Context, source Source) (*ovsdb.Schema, []ovsdb.Difference, error) {
	if _, err := n.connectedStatus(ctx); err != nil {
		return nil, nil, fmt.Errorf("%w; without quorum, see: ovndb-ocf raft recover --help", err)
	}
	now, err := n.dump(ctx, n.Address)
	if err != nil {
		return nil, nil, err
	} else if err := source.Fits(now.Schema); err != nil {
		return nil, nil, fmt.Errorf("%s does not fit the cluster's schema: %w", source.Name, err)
	}
	// The cluster keeps its own way to be reached.
	isClustersOwn := func(d ovsdb.Difference) bool { return !ovn.IsUsersTable(d.Table) }
	return now.Schema, slices.DeleteFunc(ovsdb.Diff(now, source.Database), isClustersOwn), nil
}

// SaveBeforeRestore saves the node's files, and what only its server holds.
func (n Node) SaveBeforeRestore(ctx context.Context) error {
	if n.Runs() {
		if err := n.saveMemory(ctx); err != nil {
			return err
		}
	}
	return n.save(ctx, snapshot.BeforeRestore)
}

// Restore follows SaveBeforeRestore. It gives the running cluster a source's rows, with their UUIDs, in one transaction.
// The function that it returns takes that back.
func (n Node) Restore(ctx context.Context, source Source) (putBack func(context.Context) error, err error) {
	if err := n.checkTakesUUIDs(ctx); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		schema, differences, err := n.PlanRestore(ctx, source)
		if err != nil {
			return nil, err
		}
		err = n.applyRestore(ctx, schema, differences)
		if err == nil {
			counts := n.DB.Counts(source.Count)
			n.Log.Record(events.Override, n.Describe(source), "%v: an operator restored %s (%s)", n.DB, source.Name, counts.Brief())
			return func(ctx context.Context) error { return n.applyRestore(ctx, schema, reversed(differences)) }, nil
		}
		if !ovsdb.IsRefusal(err) || attempt == restoreAttempts {
			return nil, err
		}
		if err := n.SaveBeforeRestore(ctx); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
	}
}

func (n Node) applyRestore(ctx context.Context, schema *ovsdb.Schema, differences []ovsdb.Difference) error {
	_, err := n.Transact(ctx, append(ovsdb.Undo(schema, differences), ovsdb.Comment("ovndb-ocf: restore"))...)
	return err
}

func reversed(differences []ovsdb.Difference) (back []ovsdb.Difference) {
	for _, d := range differences {
		back = append(back, d.Reversed())
	}
	return back
}

func (n Node) checkTakesUUIDs(ctx context.Context) error {
	if err := n.CheckReach(ctx); err != nil {
		return err
	}
	banner, err := n.Control(ctx, "version")
	if err == nil && !ovn.IsAtLeast(banner, "2.13.0") {
		return errors.New("OVS before 2.13 cannot give a row its old UUID; see: ovndb-ocf raft recover --help")
	}
	return err
}
