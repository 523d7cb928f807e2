package restore

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Plan is what a restore would do.
type Plan struct {
	Present guard.Copy
	// Effects has the present copy as side A, and the snapshot as side B.
	Effects []dbfile.TableDiff
	// Bans are the hosts on which the shell agent could promote another copy over the restored one.
	Bans []guard.Node
}

// NewPlan changes nothing. It fails if the snapshot cannot be restored on this host.
func NewPlan(ctx context.Context, h node.Host, from snapshot.Snapshot) (plan Plan, err error) {
	view := h.View()
	master, isStopped := view.Master(), view.Hosts[h.Name].Role == pacemaker.Stopped
	switch fault := from.Fault(); {
	case fault != nil:
		return plan, fmt.Errorf("%s is not a whole, undamaged copy, and is kept only as evidence: %w", from.ID, fault)
	case from.Copy.Interconnect:
		return plan, fmt.Errorf("%s is of the interconnect; add --db ic-nb or --db ic-sb", from.ID)
	case from.IsClustered():
		return plan, fmt.Errorf("%s is a Raft member's; create a cluster from it with raft recover, or make standalone files with: ovndb-ocf recover", from.ID)
	case master != "" && master != h.Name && !isStopped:
		with := ", with a snapshot of its own or a copy of " + from.Dir
		if from.Reason == snapshot.Imported {
			with = ", with the same files or backup"
		}
		return plan, fmt.Errorf("the master would overwrite this copy at once; run this on %s%s, or disable the resource first", master, with)
	case view.Quorate && h.Fault == nil && master == "" && isStopped:
		plan.Bans = view.UnguardedRivalsOf(h.Name)
	}
	pair, present, err := h.OpenCopy(ctx)
	if err != nil {
		return plan, err
	}
	defer pair.Close()
	plan.Present = present.Copy
	plan.Effects, err = compare(ctx, pair, from)
	return plan, err
}

// compare counts, of a damaged file, what precedes the damage.
func compare(ctx context.Context, present *dbfile.OpenPair, from snapshot.Snapshot) (effects []dbfile.TableDiff, err error) {
	for _, db := range ovn.Both {
		then, err := dbfile.ReadSource(ctx, from.Source(ctx, db))
		if err != nil {
			return nil, err
		} else if then.Damage != nil {
			return nil, fmt.Errorf("%v of %s is damaged %w", db, from.ID, then.Damage)
		}
		now := ovsdb.NewDatabase(then.Schema)
		if present.Files[db] != nil {
			contents, err := dbfile.ReadWhole(ctx, present.Files[db], present.Sizes[db])
			if err != nil {
				return nil, err
			}
			now = cmp.Or(contents.Database, now)
		}
		effects = append(effects, dbfile.ByTable(db.String(), ovsdb.Diff(now, then.Database))...)
	}
	return effects, nil
}
