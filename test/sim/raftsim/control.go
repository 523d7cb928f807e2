package raftsim

import (
	"context"
	"errors"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
)

var (
	errNoServer = errors.New("the server does not run")
	errNoLeader = errors.New("the server has no leader")
)

// runnerServer is the Runner's Server.
type runnerServer struct{ *process }

func (p runnerServer) Start(ctx context.Context) (context.Context, error) {
	p.pause()
	running, end := context.WithCancel(ctx)
	p.server, p.failure = &server{file: p.disk.file, node: p.node, joining: p.disk.file.isJoining(), end: end}, nil
	return running, nil
}

func (p runnerServer) MendAtStop(context.Context) {}

func (p runnerServer) Stop(context.Context) (failure, err error) {
	p.pause()
	if p.server != nil {
		p.server.exit(nil)
	}
	return p.failure, nil
}

// Status may be out of date by the time that it is used.
func (p runnerServer) Status(context.Context) (ovsdb.ClusterStatus, error) {
	s := p.server
	if s == nil {
		return ovsdb.ClusterStatus{}, errNoServer
	}
	status := ovsdb.ClusterStatus{
		Cluster: string(s.cluster), Server: s.id, Joining: s.joining, Left: s.left, Connected: s.connected, Leader: s.leads,
	}
	if s.joining {
		// A join asks at every peer.
		for _, peer := range p.nodes {
			status.Remotes = append(status.Remotes, peer.remote)
		}
	}
	status.Log = ovsdb.LogStatus{Term: int64(s.term), Next: 1}
	if !s.isJoining() {
		status.Log.Next, status.Log.Uncommitted = int64(s.last.index+1), int64(s.last.index-s.committed.index)
		status.Members = make([]ovsdb.ClusterMember, len(s.last.members))
		for i, m := range s.last.members {
			status.Members[i] = ovsdb.ClusterMember{ID: m.id, Address: m.remote, Self: m.id == s.id}
		}
	}
	return status, nil
}

func (p runnerServer) Answer(context.Context) (answer raftguard.Answer) {
	answer.Standing = raftguard.Silent
	if p.server != nil {
		p.server.answer(&answer)
	}
	answer.Address = p.address
	return answer
}

func (p runnerServer) LeaderKeys(context.Context) (member.LeaderKeys, error) {
	if p.server == nil {
		return member.LeaderKeys{}, errNoServer
	}
	return p.server.committed.noted(), nil
}

// CreateGlobalRow has nothing to do, since a cluster here has its lineage from the start.
func (p runnerServer) CreateGlobalRow(context.Context) {}

// note returns once the write is committed, or cannot be.
func (p runnerServer) note(change func(*member.LeaderKeys)) error {
	p.pause()
	if p.server == nil || p.server.leader() == nil {
		return errNoLeader
	}
	leader := p.server.leader()
	leader.transact(func(e *entry) {
		keys := e.noted()
		change(&keys)
		e.keys = &keys
	})
	for index := leader.last.index; p.server != nil && p.server.connected && p.server.committed.index < index; p.pause() {
		if p.server.leader() != leader {
			return errNoLeader
		}
	}
	return nil
}

func (p runnerServer) PublishMembers(_ context.Context, listing raftguard.Listing) error {
	p.report("%v lists the members as of entry %d", p, listing.Index)
	return p.note(func(keys *member.LeaderKeys) { keys.Listing = listing })
}

func (p runnerServer) PublishHistory(_ context.Context, history raftguard.History) error {
	p.say("%v writes the history %v", p, history)
	return p.note(func(keys *member.LeaderKeys) { keys.History = history })
}

// PublishLosses has nothing to do, since the oracle reads the disks.
func (p runnerServer) PublishLosses(context.Context) error { return nil }

func (p runnerServer) Kick(_ context.Context, id string) error {
	p.pause()
	if p.server == nil {
		return errNoServer
	}
	p.server.kick(id)
	return nil
}

func (p runnerServer) PlanListeners(context.Context) (member.Listeners, error) {
	return member.Listeners{TakesPort: true}, nil
}

func (p runnerServer) SetListeners(context.Context, member.Listeners) error {
	if p.server != nil && p.server.listens {
		return nil
	}
	p.pause()
	if p.server == nil {
		return errNoServer
	}
	p.server.listens, p.server.listensSince = true, p.now
	p.report("%v takes clients for cluster %v", p, p.server.cluster)
	p.checkOpening(p.server)
	return nil
}

func (p runnerServer) CloseListeners(context.Context) error {
	if p.server != nil && p.server.listens {
		p.server.listens = false
		p.report("%v closes to clients", p)
	}
	return nil
}

func (p runnerServer) Upkeep(context.Context, ovsdb.ClusterStatus) (member.Upkeep, error) {
	return member.Upkeep{}, nil
}
