package node

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/check"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// enabledUnits has a link for each of the package's services that is enabled.
const enabledUnits = "/etc/systemd/system/multi-user.target.wants"

// checked returns what the checks may look at, as far as that is known before any server is asked.
func (h Host) checked() check.Node {
	databases := h.Databases()
	n := check.Node{
		Layout: h.Replica().layout, ManagesNorthd: h.Config.ManageNorthd, Dial: databases.Dial,
		DialLeader: func(ctx context.Context) (*ovsdb.Conn, error) { return databases.Dial(ctx, ovn.SB) },
	}
	n.NeutronSetting = neutron.SettingPath(h.system.Env)
	if !n.Layout.IsPrivate {
		n.BackupSettings, n.EnabledUnits = backup.SettingsFile, enabledUnits
	}
	_, onHost := h.Bundle()
	for _, db := range h.WatchedDBs() {
		var s check.Server
		s.Journal, s.Server = h.locate(db)
		s.IsWatched = watch.WatchesLosses(s.Journal)
		switch {
		case db.IsInterconnect():
		case onHost && !s.Runs():
			// The bundle need not map its run directory.
			if _, servers, found := dbfile.FindLive(); found {
				s.Server = daemon.ServerOf(servers[db], db)
			}
		case !onHost && h.Config.Network.Endpoints[db].TLS:
			s.Credentials = h.Config.Network.Endpoints[db]
		}
		n.Servers = append(n.Servers, s)
	}
	return n
}

// runChecks completes what they may look at. Members are those that AskRaft has asked.
func runChecks(ctx context.Context, n check.Node, e status.Evidence, members []raft.Node) []status.Finding {
	n.Evidence, n.Servers = e, slices.Clone(n.Servers)
	_, hasReported := e.View.Reports[e.Node]
	for i := range n.Servers {
		s := &n.Servers[i]
		s.IsGuarded = hasReported && !e.RunsShellAgent && e.Raft == nil && !s.DB.IsInterconnect()
		if at := slices.IndexFunc(members, func(member raft.Node) bool { return member.DB == s.DB }); at >= 0 {
			describeMember(s, members[at])
			n.DialLeader = dialLeader(e, members[at], n.DialLeader)
		}
	}
	return check.Run(ctx, n)
}

func describeMember(s *check.Server, member raft.Node) {
	s.IsGuarded = member.IsRun()
	if s.IsGuarded && member.Address.IsValid() {
		s.PlainRemote = member.Client.Listener(member.Address)
	}
	if member.Schema != "" {
		s.Credentials = member.Credentials()
	}
}

type dialer = func(context.Context) (*ovsdb.Conn, error)

// dialLeader returns the way to SB's leader if that is another node, and otherwise the one that it is given.
func dialLeader(e status.Evidence, member raft.Node, own dialer) dialer {
	isLeader := func(peer raftguard.Answer) bool { return peer.Leader && peer.Address != member.Address }
	for _, db := range e.Raft {
		if i := slices.IndexFunc(db.Peers, isLeader); i >= 0 && member.DB == ovn.SB && db.DB == ovn.SB.Short() {
			return func(ctx context.Context) (*ovsdb.Conn, error) { return member.DialPeer(ctx, db.Peers[i].Address) }
		}
	}
	return own
}
