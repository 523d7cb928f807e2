package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update"
	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// IsBundleHost goes by the configuration on disk, because install also runs where no cluster does.
func IsBundleHost() bool {
	cib, _ := pacemaker.StoredCIB() // no configuration has no resource, and that is in no bundle
	resource, _ := cmp.Or(cib, new(pacemaker.CIB)).Resource("")
	_, bundled := resource.Bundle()
	return bundled
}

// Updater returns the host as an image update needs it.
func (h Host) Updater() (update.Host, error) {
	replica, onHost := h.Bundle()
	if !onHost {
		return update.Host{}, fmt.Errorf("run this on the host of a podman or docker bundle; %s is not in one, or this is its container",
			h.Resource.ID)
	}
	self, err := os.Executable()
	return update.Host{
		Node: h.Name, Cluster: h.Cluster, Replica: replica,
		Ctl: h.Config.Ctl, Network: h.Config.Network, Store: h.Stores()[0], Self: self,
	}, err
}

// MayUninstall says what still needs this program, or returns nil.
func (h Host) MayUninstall() error {
	if h.Config.Raft != nil {
		return errors.New("the resource has mode=raft, which the shell agent cannot run; go back to active/backup first")
	} else if h.cib != nil && h.cib.HasImageResource(h.Resource) {
		return fmt.Errorf("the resource %s needs this program; first run: pcs resource delete %[1]s", h.Resource.ImageResource())
	}
	return nil
}

// Leave removes what only this agent needs from a running cluster, and reports whether no other node runs it.
func (h Host) Leave(ctx context.Context) (isLast bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	if _, onHost := h.Bundle(); onHost {
		err = h.Cluster.UnmarkImageHost(ctx, h.Name)
	} else if r := h.Replica(); r.servers.AreRunning(r.servers.Processes()) {
		// The sentry does this too, if there is one.
		err = r.Exclusively(ctx, func() error { return r.handOver(ctx) })
	}
	if err != nil {
		return false, fmt.Errorf("hand the replica over: %w", err)
	} else if len(h.Cluster.WithReports(ctx, h.View()).Reports) > 0 {
		return false, nil
	}
	for _, db := range ovn.Both {
		if err := h.removeFollowersRow(ctx, db); err != nil {
			return true, fmt.Errorf("the followers' Connection row stays in %v, because no master took the change: %w", db, err)
		}
	}
	return true, nil
}

func (h Host) removeFollowersRow(ctx context.Context, db ovn.DB) error {
	master, err := h.dialToWrite(ctx, db)
	if err != nil {
		return err
	}
	defer master.Close()
	return daemon.RemoveFollowersRow(ctx, master, db)
}

// KeepAgentInImage runs ocf:ovn:ovndb-image on this host. Pacemaker and pcs read both agents' meta-data here.
func (h Host) KeepAgentInImage(ctx context.Context) error {
	if err := (install.Slot{Root: install.DefaultRoot}).InstallWithImageAgent(); err != nil {
		return err
	}
	if err := h.Cluster.RunImageResource(ctx, h.Resource, h.Name); err != nil {
		return fmt.Errorf("the replica has the agent, but the next update would take it away: create %s: %w",
			h.Resource.ImageResource(), err)
	}
	return nil
}
