package raftguard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// MayRecreate says why a node must not create a new cluster from a source, or returns nil.
func (c PeerStates) MayRecreate(source Answer) error {
	_, worth := c.worthOf(source)
	for _, cluster := range ClustersIn(c.Answers) {
		best := cluster[0]
		isStray := best.Lineage != source.Lineage &&
			(worth > 0 && worth >= 2*best.Counts.Size() || c.Witnessed != "" && c.Witnessed == source.Cluster)
		switch {
		case isStray, slices.Contains(source.File.Replaces, best.Cluster) && !cluster.HasQuorum():
		case best.Provisional && best.Lineage == source.Lineage && source.Counts.Size() >= best.Counts.Size():
		case cluster.HasQuorum():
			return fmt.Errorf("cluster %v has quorum, and a new one would split it", cluster)
		case best.Cluster != source.Cluster || best.Index > source.Index:
			return fmt.Errorf("%v has a newer copy (index %d, %s); create it from that one's own file",
				best.Address, best.Index, best.Counts.Brief())
		}
	}
	for _, member := range having(c.Answers, Member) {
		if member.hasOverruled(source) {
			return fmt.Errorf("%v has a newer copy (index %d, %s), from after this one was cut off; create it from that one's own file",
				member.Address, member.Index, member.Counts.Brief())
		}
	}
	for _, node := range having(c.Answers, Unresponsive, Unclustered) {
		return fmt.Errorf("%v may hold the cloud's data: %s", node.Address, node.Note)
	}
	return c.betterCopyThan(source)
}

// hasOverruled reports whether a member has applied a later leader's entries where a source has others.
// A leader that is cut off goes on appending, so the longer log can be the one that lacks acknowledged writes.
func (a Answer) hasOverruled(source Answer) bool {
	end := source.File.End
	if a.Address == source.Address || a.Cluster != end.Cluster {
		return false
	}
	noted := a.History.termAt(a.History.Index)
	isOfLaterTerm := noted.Cluster == NewTerm(a.Cluster, 0, 0, "").Cluster && noted.Number > end.Term
	return isOfLaterTerm || uint64(a.Index) > source.File.acknowledged
}

// betterCopyThan names a node that is no member, and may have more than a source.
func (c PeerStates) betterCopyThan(source Answer) error {
	isStandalone, worth := c.worthOf(source)
	for _, node := range having(c.Answers, Waiting, Joining) {
		switch joins := node.joins(); {
		// One that joins has set its own copy aside, and does not say what that holds.
		case isStandalone && joins != "" && joins != source.Cluster && node.Address != source.Address:
			return fmt.Errorf("%v has begun to join cluster %v, so its file or the one that it set aside may hold more; "+
				"compare them with ovndb-ocf diff", node.Address, joins)
		// A server gets the log before it hears that it is in, and may have voted on writes since.
		case node.Standing == Joining && node.Cluster == source.Cluster && node.Index > source.Index:
			return fmt.Errorf("%v is still joining, but has a longer log (index %d); restart it, which may bring quorum back",
				node.Address, node.Index)
		case node.Address != source.Address && node.File.isBetterThan(source, isStandalone, worth):
			return fmt.Errorf("%v has a newer copy (index %d, %s) in a file that it cannot run on; run this there",
				node.Address, node.File.End.Index, node.File.Counts.Brief())
		case source.Counts.Size() == 0 && node.PastData != "":
			return fmt.Errorf("that copy has no networks, and %v has %s", node.Address, node.PastData)
		case isStandalone && node.Address != source.Address && node.Counts.Size() > worth:
			return fmt.Errorf("%v has a larger standalone copy (%s); run this there", node.Address, node.Counts.Brief())
		}
	}
	return nil
}

// worthOf returns the size by which a source is compared. A provisional cluster has had no network
// client, so it is worth no more than the standalone copy that it was made from.
func (c PeerStates) worthOf(source Answer) (isStandalone bool, size int) {
	isStandalone, size = source.Cluster == "", source.Counts.Size()
	for _, a := range c.Answers {
		switch {
		case a.Provisional && a.Cluster == source.Cluster:
			isStandalone = true
			if a.Standing == Waiting && a.Address == source.Address {
				size = a.Counts.Size()
			}
		case a.File.Provisional && a.File.End.Cluster == source.Cluster:
			isStandalone = true
			if a.File.Origin != nil {
				size = a.File.Origin.Size()
			}
		}
	}
	return isStandalone, size
}

// joins returns the cluster that a node has begun to join, even if it can no longer run on that file, or "".
func (a Answer) joins() guard.ClusterID {
	switch {
	case a.Standing == Joining:
		return a.Cluster
	case a.File.End.Index == 0:
		return a.File.End.Cluster
	}
	return ""
}

func (f IdleFile) isBetterThan(source Answer, isStandalone bool, worth int) bool {
	size := cmp.Or(f.Origin, &f.Counts).Size()
	switch {
	case f.End.Index == 0 || slices.Contains(source.File.Replaces, f.End.Cluster):
		return false
	case f.End.Cluster == source.Cluster:
		return f.End.isAfter(source.File.End)
	case slices.Contains(f.Replaces, source.Cluster):
		return true
	case isStandalone && !f.Provisional && f.Lineage == source.Lineage:
		// It went on from such a copy.
		return true
	case !f.Provisional && f.Lineage != source.Lineage:
		// As among running members, only half the rows make a stray.
		return worth < 2*size
	}
	return size > worth
}
