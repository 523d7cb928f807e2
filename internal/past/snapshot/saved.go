package snapshot

import (
	"cmp"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// AsSaved describes the snapshot to the guard, and to other nodes.
func (s Snapshot) AsSaved() *guard.Saved {
	return &guard.Saved{
		Kind: guard.InSnapshot, Name: s.ID, Restore: []string{"restore", s.ID},
		Lineage: s.Copy.Lineages.NB, Stamp: s.Copy.Stamp, Time: cmp.Or(s.Copy.Changed, s.Taken), Counts: s.Copy.Counts,
	}
}
