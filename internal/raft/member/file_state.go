package member

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// fileState is what a node makes of one file.
type fileState struct {
	File
	id string
	// isUsable says that a server can run on it. Own describes the node as long as none does.
	isUsable bool
	own      raftguard.Answer
}

func (r *Runner) examine(ctx context.Context) (*fileState, error) {
	id := r.Disk.FileID()
	file, err := r.Disk.Examine(ctx)
	if err != nil {
		return nil, err
	}
	snapshots := r.Disk.Snapshots()
	isUsable := id != r.unfit && r.isUsable(ctx, file) && !r.predatesRealCluster(file, snapshots)
	return &fileState{File: file, id: id, isUsable: isUsable, own: r.describe(file, snapshots)}, nil
}

// isUsable reports whether a file is this node's own, and a server can run on it.
// The server would cut a damaged log short, and so forget its votes and promises.
func (r *Runner) isUsable(ctx context.Context, file File) bool {
	m := file.Membership
	if m == nil || file.IsDamaged || m.Left || m.Cluster == "" {
		return false
	}
	address := r.Network.AddressOf(ctx, m.Address)
	return address == r.Address || !address.IsValid()
}

// predatesRealCluster reports whether a provisional cluster's file was put back after the node had been in a real cluster.
// No peer counts on a file that has yet to join, or that lists no other member.
func (r *Runner) predatesRealCluster(file File, snapshots []snapshot.Snapshot) bool {
	if !r.isMarked(file.Log.Cluster) || len(file.Membership.Servers) > 1 {
		return false
	}
	// The other database's snapshots have this one's file too, even while that is provisional.
	isProvisional := func(s snapshot.Snapshot) bool { return r.isMarked(s.Cluster(r.DB)) }
	return r.pastCluster(slices.DeleteFunc(slices.Clone(snapshots), isProvisional)) != ""
}

// describe says what a node without a usable file has.
func (r *Runner) describe(file File, snapshots []snapshot.Snapshot) raftguard.Answer {
	own := raftguard.Answer{
		Address: r.Address, Node: r.Name, Standing: raftguard.Waiting, Note: "it is asking its peers",
		Bootstrap: r.Bootstrap, ElectionTimer: r.ElectionTimer,
	}
	switch m := file.Membership; {
	case !file.Exists:
	case m != nil && m.Joining && m.Cluster == "", file.IsBlank:
		// It was meant to join, or was cut short: either way there may be a cluster.
		own.Bootstrap = false
	case m != nil:
		own.PastCluster = fmt.Sprintf("a file of cluster %v that it cannot run on", file.Log.Cluster)
		own.File = r.describeIdle(file)
	case file.IsClustered:
		own.PastCluster = "a member's file that is damaged"
	case file.Copy == nil:
		own.PastData = "a file that is damaged"
	default:
		own.Copy = file.Copy
		own.Lineage, own.Counts = r.DB.Share(*file.Copy)
	}
	own.PastCluster = cmp.Or(r.pastCluster(snapshots), own.PastCluster)
	for _, s := range slices.Backward(snapshots) {
		if lineage, counts := r.DB.Share(s.Copy); counts.Size() > 0 && own.Counts.Size() == 0 {
			own.PastData, own.Lineage = fmt.Sprintf("the snapshot %s with %s", s.ID, counts.Brief()), lineage
		}
	}
	return own
}

// pastCluster names the first snapshot that is of a cluster, if there is one.
func (r *Runner) pastCluster(snapshots []snapshot.Snapshot) string {
	for _, s := range snapshots {
		cluster := s.Cluster(r.DB)
		if cluster != "" && s.Copy.Interconnect == r.DB.IsInterconnect() {
			return fmt.Sprintf("the snapshot %s of cluster %v", s.ID, cluster)
		}
	}
	return ""
}

func (r *Runner) describeIdle(file File) raftguard.IdleFile {
	idle := file.Log.AsIdle(file.Lineage, file.Counts)
	before, isMarked := r.Disk.ProvisionalMark(file.Log.Cluster)
	idle.Provisional = isMarked
	if isMarked && len(file.Membership.Servers) == 1 {
		idle.Origin = &before.Counts
	}
	return idle
}
