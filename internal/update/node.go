package update

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// moveTimeout is how long a preference has to move the master. If Pacemaker ignores it, the ban does the job.
const moveTimeout = time.Minute

// RunOnThisNode moves the bundle's tag to the image on this node, restarts this
// replica alone, and proves its copy. If it does not come back, the old image does.
func (u Update) RunOnThisNode(ctx context.Context) (err error) {
	before, err := u.look(ctx)
	if err != nil {
		return err
	}
	newID, err := u.Container.ImageID(ctx, u.Image)
	if err != nil {
		return err
	}
	if before.Healthy() == 1 && before.Hosts[u.Node].IsHealthy() {
		// No other replica can take over, so this is a restart of the whole bundle.
		if err := u.Container.MoveTag(ctx, newID); err != nil {
			return err
		}
		u.Image = u.Container.Image
		return u.Run(ctx)
	}
	oldID, err := u.Container.RunningImageID(ctx)
	if err != nil {
		return err
	}
	next := before.masterDuringRestart(u.Container.Bundle, u.Node)
	if next == "" {
		return errors.New("nothing was changed: no other node can be the master meanwhile; see: ovndb-ocf status")
	}
	// There can be only one preference, so it also keeps two nodes from restarting at once.
	replica, _ := before.cib.ReplicaOn(u.Container.Bundle, next)
	old, err := holdLiveFiles()
	if err != nil {
		return err
	}
	saved, err := u.save(ctx, old)
	old.close()
	if err != nil {
		return err
	}
	if err := u.Pacemaker.PreferMaster(ctx, u.Container.Bundle, replica); err != nil {
		return fmt.Errorf("nothing was changed: another node's update, or a move, seems to be under way (%w); "+
			"if none is, run: pcs resource clear %s", err, u.Container.Name)
	}
	defer func() {
		drop := func(ctx context.Context) error { return u.Pacemaker.DropPreference(ctx, u.Container.Bundle) }
		err = errors.Join(err, regardless(ctx, drop))
	}()
	if before.Master() == u.Node {
		u.Say("Moving the master to %s.", next)
		u.awaitMove(ctx)
	}
	u.Say("Restarting the replica on %s with %s.", u.Node, u.Image)
	err = u.restartWith(ctx, newID, false)
	switch {
	case err == nil:
		return u.proveCopy(ctx, saved)
	case ctx.Err() != nil:
		return errors.New("interrupted; the replica is left to Pacemaker; see: ovndb-ocf status")
	}
	u.Say("Going back to the old image: %v.", err)
	if again := u.restartWith(ctx, oldID, true); again != nil {
		return fmt.Errorf("the update failed (%w), and so did going back (%w); see: pcs status --full", err, again)
	}
	return fmt.Errorf("the update failed, and %s is back on its old image: %w", u.Node, err)
}

// masterDuringRestart keeps the master where it is, unless that is the node to restart. It
// then chooses a guarded node, and of those the one that restarted last. That one has had its
// update if any has, so a round moves the master twice at most.
func (s state) masterDuringRestart(bundle pacemaker.Bundle, self guard.Node) guard.Node {
	if master := s.Master(); master != self {
		return master
	}
	candidates := slices.DeleteFunc(s.Nodes(), func(node guard.Node) bool { return node == self || !isInService(s.View, node) })
	if guarded := slices.DeleteFunc(slices.Clone(candidates), s.IsUnguarded); len(guarded) > 0 {
		candidates = guarded
	}
	if len(candidates) == 0 {
		return ""
	}
	return slices.MaxFunc(candidates, func(a, b guard.Node) int {
		return cmp.Compare(s.cib.StartedAt(bundle, a), s.cib.StartedAt(bundle, b))
	})
}

// awaitMove waits until clients are served elsewhere. A stop that came sooner would hold them up.
func (u Update) awaitMove(ctx context.Context) {
	u.Patience = min(u.Patience, moveTimeout)
	if _, err := u.await(ctx, "the master did not move", func(now state) (bool, error) {
		return now.Master() != "" && now.Master() != u.Node, nil
	}); err != nil {
		u.Say("Warning: %v; it moves when this replica stops.", err)
		return
	}
	_, _ = u.askMaster(ctx) // the proof reports a master that cannot be asked
}

// restartWith returns once the replica runs an image, and follows the master.
func (u Update) restartWith(ctx context.Context, id string, hasFailed bool) error {
	if err := u.Container.MoveTag(ctx, id); err != nil {
		return err
	}
	err := u.Pacemaker.SetBanned(ctx, u.Container.Bundle, u.Node, true)
	if err == nil {
		_, err = u.await(ctx, "the replica did not stop", func(now state) (bool, error) {
			_, runs := now.cib.ReplicaOn(u.Container.Bundle, u.Node)
			return !runs && now.Master() != "", nil
		})
	}
	if err == nil && hasFailed {
		// A failed start bans a node until it is forgotten.
		err = u.Pacemaker.ForgetFailures(ctx, u.Container.Bundle)
	}
	if err = errors.Join(err, regardless(ctx, func(ctx context.Context) error {
		return u.Pacemaker.SetBanned(ctx, u.Container.Bundle, u.Node, false)
	})); err != nil {
		return err
	}
	_, err = u.await(ctx, "the replica did not follow the master", func(now state) (bool, error) {
		if fault := now.Reports[u.Node].SchemaFault; fault != "" {
			return false, errors.New(fault)
		}
		return isInService(now.View, u.Node), nil
	})
	return err
}

// regardless runs a step that leaves the cluster as it was found, even after Ctrl-C.
func regardless(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return step(ctx)
}
