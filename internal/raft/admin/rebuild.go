package admin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// rebuildSB has a northd of its own make an SB from this node's NB cluster, on scratch
// servers. The cluster is then created full, so no hypervisor reads an empty one.
func rebuildSB(ctx context.Context, nb, sb raft.Node) (Rows, error) {
	if _, found := process.Find("ovn-northd", nb.Layout.BinDirs...); !found || nb.Schema == "" {
		return Rows{}, errors.New("this needs ovn-northd and OVN's schemas; run it where SB's server runs, such as in its container")
	}
	if len(nb.Peers) == 0 {
		nb.Address, nb.Peers = sb.Address, sb.Peers
	}
	states := PeerStates(ctx, &nb)
	cluster, _ := raftguard.TrueCluster(raftguard.ClustersIn(states.Answers), states.Witnessed)
	if !cluster.HasQuorum() || cluster[0].Counts.NBIsEmpty() {
		return Rows{}, errors.New("NB has no quorum or no networks; mend it first, see: ovndb-ocf raft status --db nb")
	}
	rows, err := nb.Dump(ctx, connected(cluster, netip.Addr{}))
	if err != nil {
		return Rows{}, fmt.Errorf("read NB: %w", err)
	}
	dir, err := os.MkdirTemp("", "ovndb-rebuild-")
	if err != nil {
		return Rows{}, err
	}
	defer os.RemoveAll(dir)
	layout := nb.Layout
	layout.DBDir, layout.RunDir, layout.LogDir, layout.EtcDir = dir, dir, dir, dir
	if err := dbfile.WriteNew(ctx, layout.File(ovn.NB), rows); err != nil {
		return Rows{}, err
	} else if err := fillSB(ctx, layout); err != nil {
		return Rows{}, fmt.Errorf("rebuild SB: %w", err)
	}
	contents, err := dbfile.ReadFile(ctx, layout.File(ovn.SB), ovsdb.KeepAll)
	return Rows{"what northd has made of NB", contents}, err
}

// fillSB returns once northd has said in NB that SB is up to date.
func fillSB(ctx context.Context, layout ovn.Layout) (err error) {
	servers, nb := &daemon.Servers{Files: dbfile.Files{Layout: layout}}, daemon.ServerIn(layout, ovn.NB)
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err = errors.Join(err, servers.Stop(ctx))
	}()
	if err := servers.Start(ctx, func(context.Context) error { return nil }); err != nil {
		return err
	}
	if err := servers.Activate(ctx); err != nil {
		return err
	}
	askForSync := ovsdb.Update(ovn.NB.Global(), ovsdb.Where{}, ovsdb.Columns{"nb_cfg": 1, "sb_cfg": 0})
	if _, err := nb.Transact(ctx, askForSync); err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	defer func() {
		stop(nil)
		<-ended
	}()
	go func() {
		defer close(ended)
		_, err := process.Run(running, layout.Program("ovn-northd"), "-vconsole:err", "--unixctl="+layout.RunFile("northd"),
			"--ovnnb-db=unix:"+nb.Socket, "--ovnsb-db=unix:"+daemon.ServerIn(layout, ovn.SB).Socket)
		stop(fmt.Errorf("northd has ended: %w", err))
	}()
	for {
		results, err := nb.Transact(running, ovsdb.Select(ovn.NB.Global(), "sb_cfg"))
		if err == nil && len(results[0].Rows) == 1 && results[0].Rows[0]["sb_cfg"].Int() == 1 {
			return nil
		} else if err := process.Sleep(running, tick); err != nil {
			return err
		}
	}
}
