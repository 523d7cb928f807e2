package member

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// hostCloud is the real Cloud.
type hostCloud struct {
	raft.Node
	findSaved func(context.Context) *guard.Saved

	// filled takes the outcome of a northd that runs, and stopFilling ends it. FillFailure is the last one's.
	filled      chan error
	stopFilling context.CancelFunc
	fillFailure error
}

func (h *hostCloud) Saved(ctx context.Context) *guard.Saved { return h.findSaved(ctx) }

// northbound returns NB as its own "raft run" has it. In another container's volumes, it has SB's peers and credentials.
func (h *hostCloud) northbound() raft.Node {
	nb, hasRun := raft.Find(h.Layout, ovn.NB, false, snapshot.Retention{})
	if !hasRun {
		nb.Address, nb.Client.TLS, nb.File = h.Address, h.Client.TLS, h.Paths()[ovn.NB]
		nb.SetCredentials(h.Client.Key, h.Client.Cert, h.Client.CACert)
		for _, peer := range h.Peers {
			nb.Peers = append(nb.Peers, raft.Peer{Host: peer.Host})
		}
	}
	return nb
}

// NBHasSwitches goes by this node's file only if no member answers. Routers do not count: a disabled one has no datapath.
func (h *hostCloud) NBHasSwitches(ctx context.Context) bool {
	nb := h.northbound()
	answers := append(nb.AskPeers(ctx), nb.AskSelf(ctx))
	if cluster, _ := raftguard.TrueCluster(raftguard.ClustersIn(answers), ""); cluster != nil {
		return cluster[0].Counts.Switches > 0
	}
	if slices.ContainsFunc(answers, func(a raftguard.Answer) bool { return a.Counts.Switches > 0 }) {
		return true
	}
	contents, _ := nb.Read(ctx, nil) // a file that cannot be read is no evidence
	return contents != nil && contents.Database != nil && nb.DB.Counts(contents.Count).Switches > 0
}

// Fill starts a northd unless one runs. It writes through the socket, which is open and has no RBAC.
func (h *hostCloud) Fill(ctx context.Context) error {
	if _, found := process.Find("ovn-northd", h.Layout.BinDirs...); !found {
		return errors.New("ovn-northd is not installed; install it, or run one with --ovnsb-db=unix:" + h.Socket)
	}
	select {
	case h.fillFailure = <-h.filled:
		h.stopFilling()
		h.filled = nil
	default:
	}
	if h.filled != nil {
		return h.fillFailure
	}
	nb := h.northbound()
	options := []string{"--ovnnb-db=" + remotesOf(ctx, nb.Config), "--ovnsb-db=unix:" + h.Socket}
	if e := nb.Credentials(); e.TLS {
		options = append(options, "--private-key="+e.Key, "--certificate="+e.Cert, "--ca-cert="+e.CACert)
	}
	filling, stop := context.WithCancel(context.WithoutCancel(ctx))
	filled := make(chan error, 1)
	h.filled, h.stopFilling = filled, stop
	go func() { filled <- daemon.Northd{Layout: h.Layout}.FillWith(filling, h.Server, options...) }()
	return h.fillFailure
}

func (h *hostCloud) StopFilling() {
	if h.filled != nil {
		h.stopFilling()
		<-h.filled
	}
	h.filled, h.fillFailure = nil, nil
}

// remotesOf lists every way to the leader: this node's socket, or its client port if that is another container's, and the peers'.
func remotesOf(ctx context.Context, c raft.Config) string {
	remotes := []string{c.Client.Remote(c.Address)}
	if c.Runs() {
		remotes = []string{"unix:" + c.Socket}
	}
	for _, peer := range c.Peers {
		address, err := peer.Resolve(ctx, c.Address)
		if err == nil && address != c.Address {
			remotes = append(remotes, c.ClientOf(peer).Remote(address))
		}
	}
	return strings.Join(remotes, ",")
}
