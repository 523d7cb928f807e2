package raft

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// fileState is what a node found in one file.
type fileState struct {
	file string
	// membership is set if a server can run on the file, and own otherwise describes the node.
	membership *ovsdb.Membership
	own        raftguard.Answer
}

func (r *runner) examine(ctx context.Context) (*fileState, error) {
	defer debug.FreeOSMemory()
	held := &fileState{file: dbfile.FileID(r.File)}
	contents, err := r.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	if held.file != r.unfit && r.isUsable(ctx, contents) {
		held.membership = contents.Membership
	}
	held.own, err = r.describe(ctx, contents)
	return held, err
}

// isUsable reports whether a file is this node's own, and a server can run on it.
// The server would cut a damaged log short, and so forget its votes and promises.
func (r *runner) isUsable(ctx context.Context, contents *dbfile.Contents) bool {
	if contents == nil || contents.Damage != nil || contents.Membership == nil {
		return false
	}
	m := contents.Membership
	address := r.addressOf(ctx, m.Address)
	return !m.Left && m.Cluster != "" && (address == r.Address || !address.IsValid())
}

// describe says what a node without a usable file has.
func (r *runner) describe(ctx context.Context, contents *dbfile.Contents) (raftguard.Answer, error) {
	own := raftguard.Answer{Address: r.Address, Node: r.Name, Standing: raftguard.Waiting, Note: "it is asking its peers", Bootstrap: r.Bootstrap, ElectionTimer: r.ElectionTimer}
	switch {
	case contents == nil:
	case contents.Membership != nil && contents.Membership.Joining && contents.Membership.Cluster == "", contents.Size == 0:
		// It was meant to join, or was cut short: either way there may be a cluster.
		own.Bootstrap = false
	case contents.Membership != nil:
		own.PastCluster = fmt.Sprintf("a file of cluster %v that it cannot run on", guard.ClusterID(contents.Membership.Cluster))
	case contents.Format == ovsdb.Clustered:
		own.PastCluster = "a member's file that is damaged"
	case contents.Damage != nil && (contents.Database == nil || r.DB.Counts(contents.Count).Size() == 0):
		own.PastData = "a file that is damaged"
	default:
		pair, survey, err := dbfile.OpenFilesOf(ctx, r.DB, r.standalonePaths())
		if err != nil {
			return own, err
		}
		pair.Close()
		own.Copy = &survey.Copy
		own.Lineage, own.Counts = r.DB.Share(survey.Copy)
	}
	for _, s := range slices.Backward(r.Stores.Openable()) {
		if s.Cluster(r.DB) != "" && s.Copy.Interconnect == r.DB.IsInterconnect() {
			own.PastCluster = fmt.Sprintf("the snapshot %s of cluster %v", s.ID, s.Cluster(r.DB))
		}
		if lineage, counts := r.DB.Share(s.Copy); counts.Size() > 0 && own.Counts.Size() == 0 {
			own.PastData, own.Lineage = fmt.Sprintf("the snapshot %s with %s", s.ID, counts.Brief()), lineage
		}
	}
	return own, nil
}

// standalonePaths returns the pair as active/backup left it. The other database
// may have moved to Raft already, and both must judge by the same evidence.
func (r *runner) standalonePaths() ovn.Pair[string] {
	paths, other := r.Paths(), r.DB.Other().Side()
	for _, path := range slices.Backward(append(dbfile.File(paths[other]).KeptAs(aside), paths[other])) {
		if _, err := dbfile.SchemaAt(path); err == nil {
			paths[other] = path
			break
		}
	}
	return paths
}
