package restore

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Plan is what a restore would do.
type Plan struct {
	Present guard.Copy
	Effects Effects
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
	for _, db := range ovn.Both {
		if err := plan.Effects.compare(ctx, db, pair, from); err != nil {
			return plan, err
		}
	}
	return plan, nil
}
