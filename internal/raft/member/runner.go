// Package member is the process beside one Raft member's server: it joins or creates a cluster, and looks after the server.
package member

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

const (
	tick = 100 * time.Millisecond
	// lastSnapshot is how long the server's end and the snapshot after it may take.
	lastSnapshot = time.Minute
)

var (
	// errJoinAgain ends a server so that the node decides anew what to run on, and errLeft one that was taken out of its cluster.
	errJoinAgain = errors.New("the server must join again")
	errLeft      = errors.New("the server has left its cluster")
)

// Runner is "raft run" for one database. It reaches the world only through the interfaces in
// world.go, so the simulation runs the same code.
type Runner struct {
	DB      ovn.DB
	Address netip.Addr
	Name    guard.Node
	// These are as in Config and Service.
	Bootstrap                       bool
	BootstrapWait, SnapshotInterval time.Duration
	ElectionTimer                   uint64

	Disk    Disk
	Server  Server
	Network Network
	Cloud   Cloud
	Clock   Clock
	Log     events.Log

	// joining says that the server has yet to be admitted, and obstacle why, if that is known.
	joining  bool
	obstacle string
	// logEnd is how much of the log a joining server has.
	logEnd int
	// unfit identifies a file that is sound, and of no more use.
	unfit string
	// provisional is what the node had before, while its cluster takes no network client. Chosen says that peers may join that.
	provisional *raftguard.Answer
	chosen      bool
	// isAlone says that the cluster has no other member.
	isAlone bool
	// presentFile is the one that is held to its end.
	presentFile string
	// responds says that the responder has the client port, and keptOut why a member takes no clients there.
	responds bool
	keptOut  string
	// undecided names the held copies that wait for the leader's history.
	undecided map[string]bool
	// heldLogs has those that were read since the last comparison, by name.
	heldLogs map[string]heldLog
	// began is when the node began to look for a file to run on.
	began    time.Time
	reminded reminders
}

// Run starts, joins, waits or creates a cluster, and then looks after the server. It
// returns when the context ends, which stops the server, or when the server fails.
func (r *Runner) Run(ctx context.Context) error {
	defer r.stopResponding()
	err := errJoinAgain
	for errors.Is(err, errJoinAgain) {
		err = r.obtainMemberFile(ctx)
		if err == nil {
			err = r.serve(ctx)
		}
		if errors.Is(err, errLeft) {
			err = r.stayOut(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// stayOut lasts until the process is stopped or an operator replaces the file. If it ended, a service manager would start it anew.
func (r *Runner) stayOut(ctx context.Context) error {
	const why = "it has left its cluster, and stays out until it is started anew"
	r.Log.Record(events.Override, nil, "%v: %s", r.DB, why)
	own := raftguard.Answer{
		Address: r.Address, Node: r.Name, Standing: raftguard.Waiting, Left: true, Note: why, PastCluster: "left a cluster",
	}
	if err := r.respond(fixed(own)); err != nil {
		r.Log.Warnf("%v: peers cannot ask this node: %v", r.DB, err)
	}
	for file := r.Disk.FileID(); r.Clock.Sleep(ctx, slowestRound) == nil; {
		if now := r.Disk.FileID(); now != file && now != "" {
			return errJoinAgain
		}
	}
	return nil
}

// serve runs the server until it exits, the context ends, or it must join again.
func (r *Runner) serve(ctx context.Context) error {
	r.holdPresentFile()
	r.holdFile()
	running, err := r.Server.Start(ctx)
	if err != nil {
		return err
	}
	verdict := (&maintainer{Runner: r}).maintain(running)
	byItself := verdict == nil && ctx.Err() == nil

	ctx, cancel := r.Clock.WithTimeout(context.WithoutCancel(ctx), lastSnapshot)
	defer cancel()
	r.Cloud.StopFilling()
	if verdict == nil && !byItself {
		r.Server.MendAtStop(ctx)
	}
	failure, err := r.Server.Stop(ctx)
	switch {
	case err != nil:
		return err
	case byItself && failure != nil:
		return failure
	case byItself:
		// "ovn-ctl stop_northd" also stops both databases, and no service manager restarts a process that exits 0.
		r.Log.Warnf("%v: something else has stopped the server; starting it again. To end it, stop ovndb-ocf", r.DB)
		return errJoinAgain
	case r.provisional != nil:
		// A snapshot would pass for the trace of a cluster that has served.
		return verdict
	}
	if err := r.Disk.Save(ctx, snapshot.AtStop); err != nil {
		r.Log.Warnf("%v: no snapshot at stop: %v", r.DB, err)
	}
	return verdict
}

// witnessed returns the witness's cluster, or "". A member need not wait for Pacemaker, whose monitor judges it later.
func (r *Runner) witnessed(ctx context.Context) guard.ClusterID {
	view, err := r.Cloud.View(ctx)
	if err != nil {
		view = pacemaker.View{}
	}
	return raft.ClusterIn(view.Witness, r.DB)
}

func (r *Runner) since(t time.Time) time.Duration { return r.Clock.Now().Sub(t) }

// remind logs a warning unless it has within an interval.
func (r *Runner) remind(interval time.Duration, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if r.reminded.isDue(text, interval, r.Clock.Now()) {
		r.Log.Warnf("%s", text)
	}
}

// reminders holds when each warning was last logged.
type reminders map[string]time.Time

func (r *reminders) isDue(text string, interval time.Duration, now time.Time) bool {
	if last, said := (*r)[text]; said && now.Sub(last) < interval {
		return false
	}
	for old, at := range *r {
		if now.Sub(at) > time.Hour {
			delete(*r, old)
		}
	}
	if *r == nil {
		*r = reminders{}
	}
	(*r)[text] = now
	return true
}
