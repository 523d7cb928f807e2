package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

const (
	// askTimeout bounds the questions to a master. After a promotion the VIP
	// waits for them, and the sentry asks again.
	askTimeout = 3 * time.Second
	// linkTimeout is how long a new follower waits for its connection, so that
	// its report can name it.
	linkTimeout = 200 * time.Millisecond
)

// errUnreachable marks a master that may have just died, which is no fault of the follower's.
var errUnreachable = errors.New("unreachable")

// addressesOf lists where a master may be reached, the best first. Its own
// address stays put while the VIP leaves early or arrives late.
func (a *Agent) addressesOf(view pacemaker.View, master guard.Node) []netip.Addr {
	if w := view.Witness; w != nil && w.Master == master && w.Address.IsValid() && !a.Config.Network.ReplicateViaMasterIP {
		return []netip.Addr{w.Address, a.Config.Network.MasterIP}
	}
	return []netip.Addr{a.Config.Network.MasterIP}
}

// connect checks a master, saves the copy if need be, and starts to replicate.
func (a *Agent) connect(ctx context.Context, view pacemaker.View, master guard.Node) error {
	address, theirs, err := a.ask(ctx, view, master)
	if err != nil {
		// The servers reconnect by themselves to whatever answers next. That is
		// safe only at the own address of a guarded master whose term goes on.
		f := a.following()
		if f == nil || f.Master != master || !view.Witness.Names(master, f.Head) || f.Address != view.Witness.Address {
			return errors.Join(err, a.park(ctx))
		}
		return err
	}
	a.common.AheadOf = guard.Superseded{}
	var delaysSB bool
	// Servers that the shell agent left following this master need no resync.
	if seen := a.observe(ctx); !seen.Follow(address) || !seen.HaveSynced() || !a.isLinked() {
		checked := found{master, address, theirs}
		if err := a.prepareToFollow(ctx, view, checked); err != nil {
			return err
		}
		delaysSB = a.mayDelaySB(ctx, view.Witness, checked)
	}
	a.startFollowing(master, address, theirs.Head)
	a.Log.Infof("following %s at %v (stamp %v)", master, address, theirs.Head.Stamp)
	return a.replicate(ctx, delaysSB)
}

// ask finds the master. One that the witness does not name must show that it
// takes writes, because the shell agent's followers listen too.
func (a *Agent) ask(ctx context.Context, view pacemaker.View, master guard.Node) (netip.Addr, daemon.Master, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var failures error
	for _, address := range a.addressesOf(view, master) {
		theirs, err := a.Servers.Ask(ctx, address, false)
		if err == nil && !view.Witness.Guards(master, theirs.Head) {
			theirs, err = a.Servers.Ask(ctx, address, true)
			if err == nil && !theirs.Writable {
				err = errors.New("it is read-only")
			}
		}
		if err == nil {
			return address, theirs, nil
		}
		failures = errors.Join(failures, fmt.Errorf("%v is %w: %w", address, errUnreachable, err))
	}
	return netip.Addr{}, daemon.Master{}, failures
}

// prepareToFollow readies the copy to be overwritten by the master's.
func (a *Agent) prepareToFollow(ctx context.Context, view pacemaker.View, master found) error {
	if err := a.park(ctx); err != nil {
		return err
	}
	// Sending it every row's removal and return would slow the resync.
	a.warn("stop the standby northd", a.Northd.StopStandby(ctx))
	// A resync first empties the copy, and would then find no room to fill it.
	if a.Files.Disk().IsFull() {
		return errors.New("disk full; free some space beside the databases")
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	own, witness := survey.Copy, view.Witness
	if !witness.Guards(master.node, master.Head) {
		if reason := guard.MayFollow(own, master.node, master.Head, master.Counts, witness); reason != nil {
			return fmt.Errorf("%s (%s); to serve this copy instead: pcs node standby %s", reason.Message, reason.Code, master.node)
		}
		witness = nil
	}
	save := a.saver(snapshot.BeforeFollowing)
	if guard.HasOwnData(own, witness) {
		if err := a.saveBeforeFollowing(ctx, view, survey, master); err != nil {
			return err
		}
		save = func(context.Context) error { return nil }
	}
	a.common.Predecessor = guard.Lineages{}
	a.common.Synced = a.common.Synced && own.Lineages == master.Head.Lineages
	return a.replacing(func() error { return a.Files.PrepareToFollow(ctx, master.Schemas, save) })
}
