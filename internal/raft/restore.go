package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// restoreAttempts allows for clients that write between the look at the cluster and the transaction.
const restoreAttempts = 5

// PlanRestore changes nothing. It returns how the cluster's rows, as side A, differ from a source's.
func (n Node) PlanRestore(ctx context.Context, source Source) (*ovsdb.Schema, []ovsdb.Difference, error) {
	if source.Damage != nil {
		return nil, nil, fmt.Errorf("%s is damaged %w; to salvage what precedes that, see: ovndb-ocf recover --help", source.Name, source.Damage)
	} else if _, err := n.connectedStatus(ctx); err != nil {
		return nil, nil, fmt.Errorf("%w; without quorum, see: ovndb-ocf raft recover --help", err)
	}
	now, err := n.dump(ctx, n.Address)
	if err != nil {
		return nil, nil, err
	} else if err := source.Fits(now.Schema); err != nil {
		return nil, nil, fmt.Errorf("%s does not fit the cluster's schema: %w", source.Name, err)
	}
	// The cluster keeps its own way to be reached.
	return now.Schema, slices.DeleteFunc(ovsdb.Diff(now, source.Database), func(d ovsdb.Difference) bool { return !ovn.IsTenantTable(d.Table) || d.Table == "SSL" }), nil
}

// Restore gives the running cluster a source's rows, with their UUIDs, in one transaction. No member's file goes back in time.
func (n Node) Restore(ctx context.Context, source Source) (err error) {
	if err := n.CheckReach(ctx); err != nil {
		return err
	} else if banner, err := n.Control(ctx, "version"); err != nil || !ovn.IsAtLeast(banner, "2.13.0") {
		return cmp.Or(err, errors.New("OVS before 2.13 cannot give a row its old UUID; see: ovndb-ocf raft recover --help"))
	}
	for range restoreAttempts {
		if err := errors.Join(n.saveMemory(ctx), n.save(ctx, snapshot.BeforeRestore)); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		schema, differences, fault := n.PlanRestore(ctx, source)
		if fault != nil {
			return fault
		}
		if _, err = n.Transact(ctx, append(ovsdb.Undo(schema, differences), ovsdb.Comment("ovndb-ocf: restore"))...); !ovsdb.IsRefusal(err) {
			break
		}
	}
	if err == nil {
		n.Log.Record(events.Override, n.Describe(source), "%v: an operator restored %s (%s)", n.DB, source.Name, n.DB.Counts(source.Count).Brief())
	}
	return err
}
