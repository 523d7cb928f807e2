package node

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// findSaved is for the report of a node that has no master. A sound copy has all that its own node keeps, so a failover searches nothing.
func (r *Replica) findSaved(ctx context.Context, own guard.Copy) *guard.Saved {
	if !own.Counts.NBIsEmpty() && !own.Restored && own.Damage == "" {
		return nil
	}
	stores := r.snapshots.Stores()
	snapshots := slices.DeleteFunc(stores.Openable(), func(s snapshot.Snapshot) bool { return s.IsClustered() || !s.IsGood() })
	nb := journal.Journal{DB: ovn.NB, Stores: stores.Dirs(), Paths: r.servers.Paths}
	local := bestOnNode(snapshots, savedInJournal(ctx, nb, r.layout.RunFile("saved")))
	if !own.Counts.NBIsEmpty() {
		return local
	}
	return guard.BestSaved(local, findBackup(ctx, stores.Dirs(), actionPatience))
}

// SavedFinder returns the same search for a Raft member that has no usable file. Its result describes NB, whichever the member is.
func SavedFinder(system System, member raft.Node) func(context.Context) *guard.Saved {
	if member.DB.IsInterconnect() {
		return func(context.Context) *guard.Saved { return nil }
	}
	usual := NewReplica(system).snapshots.Stores().Dirs()
	return func(ctx context.Context) *guard.Saved {
		stores := member.Stores.Dirs()
		snapshots := slices.DeleteFunc(member.Stores.Openable(), func(s snapshot.Snapshot) bool { return !s.IsGood(ovn.NB) })
		nb := journal.Journal{DB: ovn.NB, Stores: stores, Paths: member.Paths}
		local := bestOnNode(snapshots, savedInJournal(ctx, nb, member.Layout.RunFile("saved")))
		return guard.BestSaved(local, findBackup(ctx, slices.Concat(stores, usual), actionPatience))
	}
}

// bestOnNode prefers a snapshot, whose checksums are known, unless the journal has a later write.
func bestOnNode(snapshots []snapshot.Snapshot, inJournal *guard.Saved) (best *guard.Saved) {
	hasLastWrite := false
	for _, s := range snapshots {
		saved := s.AsSaved()
		if !saved.Counts.NBIsEmpty() && saved.IsBetterThan(best) {
			best = saved
			hasLastWrite = inJournal != nil && inJournal.Stamp == saved.Stamp && !inJournal.Time.After(s.Taken) &&
				slices.Equal(inJournal.Counts.NB(), saved.Counts.NB())
		}
	}
	if hasLastWrite {
		best.Time = inJournal.Time
		return best
	}
	return guard.BestSaved(best, inJournal)
}

// journalSearch is the result of a search, which replays files, and says of which.
type journalSearch struct {
	Of    string       `json:"of"`
	Saved *guard.Saved `json:"saved,omitzero"`
}

// savedInJournal searches again only once NB's file or the journal's generations have changed.
func savedInJournal(ctx context.Context, nb journal.Journal, cache string) *guard.Saved {
	generations := nb.Generations()
	if len(generations) == 0 {
		return nil
	}
	of := fmt.Sprint(len(generations), " ", generations[len(generations)-1].Name, " ", dbfile.FileID(nb.Path()))
	if info, err := os.Stat(nb.Path()); err == nil {
		of += fmt.Sprint(" ", info.Size())
	}
	last, err := statefile.Read[journalSearch](cache)
	if err == nil && last.Of == of {
		return last.Saved
	}
	saved := nb.LastWithNetworks(ctx).Saved
	// To have found nothing is not kept: a file may have been unreadable for a moment, and files without networks are small.
	if saved != nil && ctx.Err() == nil {
		_ = statefile.WriteVolatile(cache, journalSearch{of, saved}) // the next call then searches again
	}
	return saved
}
