package update

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

const pollInterval = time.Second

// Update changes a bundle's image.
type Update struct {
	Host
	Image string
	// Patience bounds the wait for a master, on each image.
	Patience time.Duration
	// Carries says that the data is on the container's layer, so this command must carry it across.
	Carries bool
	// Say reports progress.
	Say func(format string, args ...any)
	// Restore loads a snapshot into the local container, and has it promoted.
	Restore func(context.Context, snapshot.Snapshot) error
}

// Allow says what keeps an update from going ahead on a host, and whether it has to carry the data.
func (c Checks) Allow(force bool, host pacemaker.Host) (carries bool, err error) {
	failures := c.Failures()
	blockers := slices.DeleteFunc(slices.Clone(failures), func(check Check) bool { return check.Name == storageCheck })
	if len(blockers) > 0 && !force {
		err = errors.New("nothing was changed: preflight has failed; fix that, or pass --force")
	} else if host.Unmanaged {
		err = errors.New("nothing was changed: the bundle is unmanaged or in maintenance, so Pacemaker would not restart it")
	}
	return len(blockers) < len(failures), err
}

// Run takes a snapshot, changes the image, proves that the data survived, and waits for the followers.
// If no master comes back it returns to the old image, and fails.
func (u Update) Run(ctx context.Context) error {
	before, err := u.look(ctx)
	if err != nil {
		return err
	}
	view := before.View
	if master := view.Master(); u.Carries && master != u.Node {
		return fmt.Errorf("the data has to be carried, and only the master has every write; run this on %s", master)
	}
	old, err := holdLiveFiles()
	if err != nil {
		return err
	}
	defer old.close()
	first, err := u.save(ctx, old)
	if err != nil {
		return err
	}
	oldID, err := u.Container.RunningImageID(ctx)
	if err != nil {
		return err
	}
	u.Say("Restarting every replica with %s.", u.Image)
	// From here on the operator's Ctrl-C must not drop the only copy.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*u.Patience)
	defer cancel()
	if err := u.restartAll(steady, u.Image, old); err != nil {
		return fmt.Errorf("%w; see: pcs status", err)
	}
	final, err := u.save(steady, old)
	if err != nil {
		// The manifest still describes the last write, so the proof shows any loss.
		u.Say("Warning: %v. Writes since %s are in no snapshot here.", err, first.ID)
		final.ID, final.Dir = first.ID, first.Dir
	}
	after, err := u.awaitMaster(ctx, final)
	switch {
	case err == nil:
		if err := u.prove(ctx, after, final, view.Master() == u.Node); err != nil {
			return err
		}
		return u.awaitFollowers(ctx, view)
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted with the image at %s; the data is in %s; see: pcs status --full", u.Image, final.Dir)
	case u.Carries && view.IsUnguarded(view.Master()):
		return fmt.Errorf("%w, and the old image's shell agent would promote an empty database; "+
			"the data is in %s; see: ovndb-ocf restore", err, final.Dir)
	}
	return u.goBack(ctx, err, view, oldID, final)
}

// restartAll returns once this node's servers have exited, and the replicas are to start with an image.
func (u Update) restartAll(ctx context.Context, image string, old *heldFiles) (err error) {
	if u.Image != u.Container.Image {
		if err := u.Pacemaker.SetImage(ctx, u.Container.Bundle, image); err != nil {
			return err
		}
		if err := old.awaitExit(ctx, u.Patience); err != nil {
			return fmt.Errorf("the old replica did not stop, and the image is now %s: %w", image, err)
		}
		return nil
	}
	// The name stays, so Pacemaker sees no reason to restart anything.
	defer func() {
		enable := func(ctx context.Context) error { return u.Pacemaker.SetDisabled(ctx, u.Container.Bundle, false) }
		enableErr := regardless(ctx, enable)
		err = errors.Join(err, enableErr)
	}()
	if err := u.Pacemaker.SetDisabled(ctx, u.Container.Bundle, true); err != nil {
		return err
	}
	if err := old.awaitExit(ctx, u.Patience); err != nil {
		return fmt.Errorf("the old replica did not stop: %w", err)
	}
	_, err = u.await(ctx, "the containers did not stop", func(now state) (bool, error) {
		return !slices.ContainsFunc(now.Nodes(), func(node guard.Node) bool {
			_, runs := now.cib.ReplicaOn(u.Container.Bundle, node)
			return runs && now.Hosts[node].Online
		}), nil
	})
	return err
}

// save returns the snapshot's manifest even if it could not be stored.
func (u Update) save(ctx context.Context, files *heldFiles) (snapshot.Snapshot, error) {
	saved, err := u.Store.TakeFiles(ctx, files.paths(), u.Node, snapshot.BeforeUpdate)
	if err == nil {
		u.Say("Saved %d ports in %s.", saved.Copy.Counts.Ports, saved.Dir)
	}
	return saved, err
}

// awaitMaster carries the data in if every new container has come up without it.
func (u Update) awaitMaster(ctx context.Context, final snapshot.Snapshot) (pacemaker.View, error) {
	view, err := u.watch(ctx, true)
	own := view.Reports[u.Node]
	if !errors.Is(err, errAllRefused) || !u.Carries || own.SchemaFault != "" {
		return view, err
	}
	u.Say("The new containers do not have the data; loading %s.", final.ID)
	stored, err := snapshot.Open(final.Dir)
	if err == nil {
		err = u.Restore(ctx, stored)
	}
	if err != nil {
		return view, err
	}
	return u.watch(ctx, false)
}

func (u Update) goBack(ctx context.Context, cause error, before pacemaker.View, oldID string, final snapshot.Snapshot) (err error) {
	u.Say("Going back to the old image: %v.", cause)
	outcome := "the cluster is back on " + u.Container.Image
	if u.Image == u.Container.Image {
		// A tag can be moved only on its own host. One node that serves is enough to mend the others.
		outcome = fmt.Sprintf("%s is back on image %.12s, to which the other nodes still have to move %s", u.Node, oldID, u.Image)
		err = u.Container.MoveTag(ctx, oldID)
	}
	_, newServers, _ := dbfile.FindLive()
	if err == nil {
		err = u.restartAll(ctx, u.Container.Image, &heldFiles{servers: newServers})
	}
	// A failed start bans a node until it is forgotten.
	if err := u.Pacemaker.ForgetFailures(ctx, u.Container.Bundle); err != nil {
		u.Say("Warning: %v", err)
	}
	var view pacemaker.View
	if err == nil {
		view, err = u.watch(ctx, false)
	}
	if err == nil {
		err = u.prove(ctx, view, final, false)
	}
	if err == nil && u.Image != u.Container.Image {
		err = u.awaitFollowers(ctx, before)
	}
	if err != nil {
		return fmt.Errorf("the update failed (%w), and so did going back (%w); see: pcs status --full", cause, err)
	}
	return fmt.Errorf("the update failed, and %s: %w", outcome, cause)
}
