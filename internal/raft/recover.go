package raft

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Source is what a cluster is founded anew from.
type Source struct {
	Name string
	*ovn.Contents
}

// OpenSource reads a database file, which is the node's own if the path is empty.
func (n Node) OpenSource(ctx context.Context, path string) (Source, error) {
	n.File = cmp.Or(path, n.File)
	contents, err := n.read(ctx, ovsdb.KeepAll)
	if err != nil {
		return Source{}, err
	}
	return n.source(n.File, contents)
}

// OpenSnapshot reads one database of a snapshot.
func (n Node) OpenSnapshot(ctx context.Context, from snapshot.Snapshot) (Source, error) {
	contents, err := ovn.ReadSource(ctx, from.Source(ctx, n.DB))
	if err != nil {
		return Source{}, err
	}
	return n.source("snapshot "+from.ID, contents)
}

func (n Node) source(name string, contents *ovn.Contents) (Source, error) {
	if contents == nil || contents.Database == nil || contents.IsEmpty() {
		return Source{}, fmt.Errorf("%s holds no %v; run this on a survivor, or see: ovndb-ocf snapshot list", name, n.DB)
	}
	return Source{name, contents}, nil
}

// Describe returns what this node would answer as a member that holds a source.
func (n Node) Describe(s Source) guard.Answer {
	answer := guard.Answer{Address: n.Address, Standing: guard.Member, Lineage: s.Lineage, Counts: n.DB.Counts(s.Count)}
	if m := s.Membership; m != nil {
		answer.Cluster, answer.Index = guard.ClusterID(m.Cluster), int(m.Index)
	}
	return answer
}

// Refound makes this node the only member of a new cluster with a source's rows, UUIDs included.
func (n Node) Refound(ctx context.Context, source Source) (Mended, error) {
	// A client shuns a server whose index is below one that it has seen, until it is restarted.
	// The clock in milliseconds is above any that the old cluster can have reached.
	founding := ovsdb.Founding{Index: uint64(time.Now().UnixMilli()), ElectionTimer: n.ElectionTimer}
	if m := source.Membership; m != nil {
		founding.Index, founding.ElectionTimer = max(founding.Index, m.Index+1), cmp.Or(n.ElectionTimer, m.ElectionTimer)
	} else if err := n.Client.WidenConnections(n.DB, source.Database, n.Address); err != nil {
		return Mended{}, err
	}
	mended, err := n.replace(ctx, func() error { return n.stageFounding(ctx, source.Database, founding) })
	if err != nil {
		return mended, err
	}
	n.Log.Record(events.Override, n.Describe(source), "%v: an operator founded a new cluster from %s (%s)", n.DB, source.Name, n.DB.Counts(source.Count).Brief())
	founded, err := n.read(ctx, nil)
	if founded != nil && founded.Membership != nil {
		mended.Founded = guard.ClusterID(founded.Membership.Cluster)
	}
	return mended, err
}
