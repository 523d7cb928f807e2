package raft

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// provisionalMark is a file beside the database's, named for the cluster.
type provisionalMark struct {
	Own raftguard.Answer `json:"own"`
}

func (n Node) markPath(cluster guard.ClusterID) string {
	return string(n.DBFile()) + ".provisional-" + string(cluster)
}

// MarkProvisional stores what the node had before a new cluster.
func (n Node) MarkProvisional(cluster guard.ClusterID, before raftguard.Answer) error {
	return statefile.Write(n.markPath(cluster), provisionalMark{before})
}

// ProvisionalMark finds that mark, even if it cannot be read.
func (n Node) ProvisionalMark(cluster guard.ClusterID) (raftguard.Answer, bool) {
	mark, err := statefile.Read[provisionalMark](n.markPath(cluster))
	return mark.Own, !errors.Is(err, fs.ErrNotExist)
}

// ClearProvisionalMark makes a cluster a real one. One that was given up keeps its mark, since its file may be put back.
func (n Node) ClearProvisionalMark(cluster guard.ClusterID) error {
	if err := statefile.Remove(n.markPath(cluster)); err != nil {
		return err
	}
	return statefile.Sync(filepath.Dir(string(n.DBFile())))
}

// IsProvisional reports whether the server's cluster takes no network client yet.
func (n Node) IsProvisional(status ovsdb.ClusterStatus) bool {
	_, isMarked := n.ProvisionalMark(guard.ClusterID(status.Cluster))
	return isMarked
}
