package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

// restoreAttempts allows for clients that write between the look at the cluster and the transaction.
const restoreAttempts = 5

// PlanRestore changes nothing. It returns how the cluster's rows, as side A, differ from the wanted ones.
func PlanRestore(ctx context.Context, n raft.Node, wanted Rows) (*ovsdb.Schema, []ovsdb.Difference, error) {
	if _, err := connectedStatus(ctx, n); err != nil {
		return nil, nil, fmt.Errorf("%w; without quorum, see: ovndb-ocf raft recover --help", err)
	}
	now, err := n.Dump(ctx, n.Address)
	if err != nil {
		return nil, nil, err
	} else if err := wanted.Fits(now.Schema); err != nil {
		return nil, nil, fmt.Errorf("%s does not fit the cluster's schema: %w", wanted.Name, err)
	}
	// The cluster keeps its own way to be reached.
	isClustersOwn := func(d ovsdb.Difference) bool { return !ovn.IsUsersTable(d.Table) }
	return now.Schema, slices.DeleteFunc(ovsdb.Diff(now, wanted.Database), isClustersOwn), nil
}

// SaveBeforeRestore saves the node's files, and what only its server holds.
func SaveBeforeRestore(ctx context.Context, n raft.Node) error {
	if n.Runs() {
		if err := n.SaveMemory(ctx); err != nil {
			return err
		}
	}
	return n.SaveCopy(ctx, snapshot.BeforeRestore)
}

// Restore follows SaveBeforeRestore. It gives the running cluster some rows, with their UUIDs, in one transaction.
// The function that it returns takes that back.
func Restore(ctx context.Context, n raft.Node, wanted Rows) (putBack func(context.Context) error, err error) {
	if err := checkTakesUUIDs(ctx, n); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		schema, differences, err := PlanRestore(ctx, n, wanted)
		if err != nil {
			return nil, err
		}
		err = applyRestore(ctx, n, schema, differences)
		if err == nil {
			counts := n.DB.Counts(wanted.Count)
			n.Log.Record(events.Override, Describe(n, wanted), "%v: an operator restored %s (%s)", n.DB, wanted.Name, counts.Brief())
			return func(ctx context.Context) error { return applyRestore(ctx, n, schema, reversed(differences)) }, nil
		}
		if !ovsdb.IsRefusal(err) || attempt == restoreAttempts {
			return nil, err
		}
		if err := SaveBeforeRestore(ctx, n); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
	}
}

func applyRestore(ctx context.Context, n raft.Node, schema *ovsdb.Schema, differences []ovsdb.Difference) error {
	_, err := n.Transact(ctx, append(ovsdb.Undo(schema, differences), ovsdb.Comment("ovndb-ocf: restore"))...)
	return err
}

func reversed(differences []ovsdb.Difference) (back []ovsdb.Difference) {
	for _, d := range differences {
		back = append(back, d.Reversed())
	}
	return back
}

func checkTakesUUIDs(ctx context.Context, n raft.Node) error {
	if err := CheckReach(ctx, n); err != nil {
		return err
	}
	banner, err := n.Control(ctx, "version")
	if err == nil && !ovn.IsAtLeast(banner, "2.13.0") {
		return errors.New("OVS before 2.13 cannot give a row its old UUID; see: ovndb-ocf raft recover --help")
	}
	return err
}
