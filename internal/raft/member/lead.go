package member

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// lead has the leader write down what a node that is away will need.
func (t *maintainer) lead(ctx context.Context, status ovsdb.ClusterStatus, keys LeaderKeys) error {
	if !status.Leader {
		return nil
	}
	return errors.Join(t.publishHistory(ctx, status, keys.History), t.publishMembers(ctx, status, keys.Listing))
}

// publishHistory writes twice in a term without clients, since its own first write gives the term its ID.
func (t *maintainer) publishHistory(ctx context.Context, status ovsdb.ClusterStatus, noted raftguard.History) error {
	cluster, term := guard.ClusterID(status.Cluster), uint64(status.Log.Term)
	if noted.IsUpTo(cluster, term) {
		return nil
	}
	log, err := t.Disk.ScanLog(ctx)
	if err != nil {
		return err
	}
	log.Noted = noted
	log = log.After(t.earlierLogs(ctx, log))
	history := log.History(log.Committed).Shortened(raftguard.AreAllIn(cluster, t.peers))
	if !history.Reaches(term) {
		return nil
	}
	if err := t.Server.PublishHistory(ctx, history); err != nil {
		return err
	}
	if !history.IsUpTo(cluster, term) {
		t.ready = false
	}
	return nil
}

// publishMembers lets a server that was removed in its absence learn of that. One whose log is longer than the list's needs a newer list.
func (t *maintainer) publishMembers(ctx context.Context, status ovsdb.ClusterStatus, old raftguard.Listing) error {
	listing := raftguard.Listing{Cluster: guard.ClusterID(status.Cluster), Index: status.Log.Committed()}
	for _, member := range status.Members {
		listing.IDs = append(listing.IDs, member.ID)
	}
	slices.Sort(listing.IDs)
	isSame := old.Cluster == listing.Cluster && slices.Equal(old.IDs, listing.IDs)
	hasUnlisted := old.HasUnlisted(t.peers)
	if !hasUnlisted {
		t.listPause = 0
	}
	isWanted := hasUnlisted && t.since(t.listed) >= t.listPause
	if status.Log.Uncommitted > 0 || isSame && !isWanted {
		return nil
	}
	t.listed, t.listPause = t.Clock.Now(), min(t.listPause*3/2+time.Second, peerAudit)
	return t.Server.PublishMembers(ctx, listing)
}
