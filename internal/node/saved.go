package node

import (
	"context"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// FindBackup returns the cloud that this node's backup holds, or nil if nothing shows one.
func FindBackup(context.Context, System) *guard.Saved { return nil }

// findSaved is for the report of a node that has no master.
func (r *Replica) findSaved(context.Context, guard.Copy) *guard.Saved { return nil }
