package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

var (
	// errWaiting marks a node that has no member's file, and asks its peers.
	errWaiting = errors.New("waiting")
	// errAwaitsRestore marks one that waits because a snapshot, journal or backup holds the cloud. A restart would race with the restore.
	errAwaitsRestore = errors.New("waiting for a restore")
	// errLeft marks one that an operator took out of its cluster. A restart would bring it back.
	errLeft = errors.New("out of its cluster until it is restarted")
)

// notAdmittedError says why a node is no member yet.
type notAdmittedError struct{ error }

func (e notAdmittedError) Unwrap() error { return e.error }

// Monitor fails for a node that is no member of the witness's clusters. Lost
// quorum is only shown, since no restart brings it back.
func (r Raft) Monitor(ctx context.Context) (ocf.Code, error) {
	code, err := r.judgeNode(ctx)
	if !errors.As(err, new(notAdmittedError)) {
		return code, err
	}
	// The peer that it has waited for may have started just now.
	r.awaitMembers(ctx, 0.25)
	return r.judgeNode(ctx)
}

func (r Raft) judgeNode(ctx context.Context) (ocf.Code, error) {
	switch nb, sb := r.runner(ovn.NB).IsAlive(), r.runner(ovn.SB).IsAlive(); {
	case !nb && !sb && r.Servers.Processes() == ovn.Pair[process.ID]{}:
		return ocf.NotRunning, nil
	case !nb || !sb:
		return ocf.ErrGeneric, errors.New("a Raft member has ended; see the log")
	}
	ctx, cancel := share(ctx, 0.75)
	defer cancel()
	view, err := r.Pacemaker.View(ctx)
	if err != nil {
		r.warn("look at the cluster", err)
		return ocf.Success, nil
	}
	members, known := r.members()
	if !known {
		return ocf.ErrGeneric, errors.New("a member cannot find its address or its peers; see the log")
	}
	statuses, err := r.showMembers(ctx, members, view)
	// A busy Pacemaker starts one replica at a time. Failing now would have it
	// restart this one, again and again, ahead of the peers that it waits for.
	isPeerToStart := slices.ContainsFunc(view.Nodes(), func(node guard.Node) bool { return node != r.Node && view.Hosts[node].IsToStart() })
	if errors.Is(err, errLeft) || errors.Is(err, errAwaitsRestore) || errors.Is(err, errWaiting) && isPeerToStart {
		return ocf.Success, nil
	} else if err != nil {
		return ocf.ErrGeneric, err
	}
	if statuses[ovn.NB].Connected && statuses[ovn.SB].Connected {
		r.warn("record the clusters", r.recordClusters(ctx, members, statuses, view))
		if r.Config.ManageNorthd {
			r.keepNorthd(ctx, members)
		}
	}
	return ocf.Success, nil
}

// showMembers puts their state into the node's attributes, and says why one is no member.
func (r Raft) showMembers(
	ctx context.Context, members ovn.Pair[raft.Node], view pacemaker.View,
) (statuses ovn.Pair[ovsdb.ClusterStatus], err error) {
	var shown string
	for db, member := range members {
		statuses[db], err = judgeMember(ctx, member, view.Witness)
		if err != nil {
			shown = "not ready: " + err.Error()
			break
		} else if !statuses[db].Connected && ctx.Err() == nil {
			shown = fmt.Sprintf("%v has no leader; see: ovndb-ocf raft status", member.DB)
		}
	}
	shown = ocf.ASCII(shown)
	if shown != view.Hosts[r.Node].Status && ctx.Err() == nil {
		r.warn("show the state", r.Pacemaker.SetStatus(ctx, r.Node, shown))
	}
	if ctx.Err() == nil {
		r.warn("show the warning", r.showWarning(ctx, view.Hosts[r.Node], ""))
	}
	return statuses, err
}

// judgeMember says why a server is no member. One that is busy until ctx ends has no fault and no status.
func judgeMember(ctx context.Context, member raft.Node, witness *guard.Witness) (ovsdb.ClusterStatus, error) {
	status, err := member.Status(ctx)
	witnessed := raft.ClusterIn(witness, member.DB)
	switch {
	case ctx.Err() != nil:
		return ovsdb.ClusterStatus{}, nil //nolint:nilerr // busy is not dead
	case errors.Is(err, process.ErrFrozen):
		return status, fmt.Errorf("%v is frozen", member.DB)
	case err != nil || status.Joining || status.Left || status.Leaving:
		answer := member.AskSelf(ctx)
		if answer.Left || status.Left || status.Leaving || ovsdb.IsRefusal(err) {
			return status, fmt.Errorf("%v is %w", member.DB, errLeft)
		} else if answer.Standing == raftguard.Waiting {
			why := whyWaiting(append(member.AskPeers(ctx), answer))
			return status, notAdmittedError{fmt.Errorf("%v is %w: %s", member.DB, why, answer.Note)}
		}
		return status, notAdmittedError{fmt.Errorf("%v is %s: %s", member.DB, answer.Standing, answer.Note)}
	case witnessed != "" && witnessed != guard.ClusterID(status.Cluster):
		joined := guard.ClusterID(status.Cluster)
		return status, fmt.Errorf("%v is in cluster %v, but the witness names %v; see: ovndb-ocf raft status", member.DB, joined, witnessed)
	}
	return status, nil
}

func whyWaiting(answers []raftguard.Answer) error {
	hasSaved := slices.ContainsFunc(answers, func(a raftguard.Answer) bool { return a.Saved != nil })
	if hasSaved && len(raftguard.ClustersIn(answers)) == 0 {
		return errAwaitsRestore
	}
	return errWaiting
}

// recordClusters puts the IDs in a witness that has none, unless a peer answers with another.
func (r Raft) recordClusters(
	ctx context.Context, members ovn.Pair[raft.Node], statuses ovn.Pair[ovsdb.ClusterStatus], view pacemaker.View,
) error {
	witness := *cmp.Or(view.Witness, &guard.Witness{Term: 1})
	if witness.Clusters.NB != "" && witness.Clusters.SB != "" || !view.Quorate || view.WitnessFault != nil {
		return view.WitnessFault
	}
	for db, member := range members {
		if member.IsProvisional(statuses[db]) {
			return nil
		} else if len(raftguard.RivalsOf(guard.ClusterID(statuses[db].Cluster), member.AskPeers(ctx))) > 0 {
			return fmt.Errorf("%v is split; see: ovndb-ocf raft status", member.DB)
		}
	}
	head, err := r.Servers.Head(ctx)
	if err != nil || !head.Lineages.Complete() {
		return err
	}
	witness.Counts, err = r.Servers.Counts(ctx)
	if err != nil {
		return err
	}
	// Raft's writes carry no stamp, so a seal would vouch for a copy that lacks them.
	witness.Lineages, witness.Seal = head.Lineages, guard.Stamp{}
	witness.Clusters = guard.Clusters{NB: guard.ClusterID(statuses[ovn.NB].Cluster), SB: guard.ClusterID(statuses[ovn.SB].Cluster)}
	return r.Pacemaker.SetWitness(ctx, witness)
}

// keepNorthd runs northd on every member. They share a lock in SB, so one works at a time.
func (r Raft) keepNorthd(ctx context.Context, members ovn.Pair[raft.Node]) {
	northd := daemon.Northd{Layout: r.Layout}
	for _, member := range members {
		var remotes []string
		for _, peer := range member.Peers {
			if address, err := peer.Resolve(ctx, netip.IPv4Unspecified()); err == nil {
				remotes = append(remotes, member.Client.Remote(address))
			}
		}
		northd.Options = append(northd.Options, "--ovn-northd-"+member.DB.Short()+"-db="+strings.Join(remotes, ","))
		if e := member.Client; e.TLS && !northd.TakesCredentials() {
			r.Log.Warnf("this ovn-ctl cannot give northd a key; set manage_northd=no, and run northd as a resource of its own")
			return
		} else if e.TLS {
			credentials := []string{
				"--ovn-northd-ssl-key=" + e.Key,
				"--ovn-northd-ssl-cert=" + e.Cert,
				"--ovn-northd-ssl-ca-cert=" + e.CACert,
			}
			northd.Options = append(northd.Options, credentials...)
		}
	}
	r.Northd = northd
	r.superviseNorthd(ctx)
}
