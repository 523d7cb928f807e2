package raftsim

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// auditChance stands for the rounds in which a leader also asks its peers.
const auditChance = 0.3

// maintainer is "raft run" while its server runs.
type maintainer struct {
	*runner
	isMember, hasConnected, hasSaved bool
}

// status is "cluster/status" at the start of a round. The server goes on meanwhile.
type status struct {
	file
	leads, connected, joining bool
}

func (t *maintainer) round() outcome {
	now := status{*t.server.file, t.server.leads, t.server.connected, t.server.joining}
	switch {
	case now.left:
		return hasLeft
	case now.joining:
		return t.awaitAdmission(now)
	case !t.isMember:
		t.isMember, t.joining, t.provisional = true, false, t.provisionOf(now.cluster)
		if t.provisional == nil && t.responder != nil {
			t.answerForServer(now.cluster)
		}
	}
	if t.provisional != nil {
		if result := t.confirm(now); result != goOn || t.provisional != nil {
			return result
		}
	}
	if !now.connected {
		return t.awaitLeader(now)
	}
	if t.hasConnected = true; !t.server.listens {
		t.listen()
	}
	t.kickReplaced(now)
	t.publishMembers(now)
	if !t.hasSaved {
		t.pause()
		t.hasSaved = true
		t.disk.save()
	}
	return goOn
}

func (t *maintainer) confirm(now status) outcome {
	if !t.chosen && len(now.last.members) == 1 {
		plan, _ := t.decide(t.provisional)
		if plan.Step == raftguard.Join {
			t.result.GivenUp++
			return joinAgain
		} else if t.chosen = plan.Step == raftguard.Create; !t.chosen {
			return goOn
		}
		t.chosenAt[now.cluster] = t.asked
		t.report("%v has chosen cluster %v", t, now.cluster)
	}
	if !now.connected {
		return t.awaitLeader(now)
	}
	t.answerForServer(now.cluster)
	peers, members := t.askPeers(), map[*node]bool{}
	for _, m := range now.last.members {
		members[m.node] = true
	}
	if t.chosen = raftguard.IsChosen(now.cluster, t.chosen, peers); !t.chosen || !t.rules.MayOpen(len(members), len(t.nodes)) {
		return goOn
	}
	t.disk.marks = nil
	t.pause()
	t.provisional = nil
	t.answerForServer(now.cluster)
	return goOn
}

func (t *maintainer) listen() {
	t.responder = nil
	t.pause()
	t.server.listens = true
	t.report("%v takes clients for cluster %v", t, t.server.cluster)
	t.checkOpening(t.server)
}

func (t *maintainer) kickReplaced(now status) {
	for _, m := range now.last.members {
		if m.node == t.node && m.id != now.id {
			t.pause()
			t.server.kick(m.id)
		}
	}
}

func (t *maintainer) publishMembers(now status) {
	if !now.leads || now.last != now.committed {
		return
	}
	listing := raftguard.Listing{Cluster: now.cluster, Index: int64(now.committed.index)}
	for _, m := range now.last.members {
		listing.IDs = append(listing.IDs, m.id)
	}
	if slices.Sort(listing.IDs); slices.Equal(listing.IDs, now.committed.listing.IDs) && (!t.chance(auditChance) || !listing.HasUnlisted(t.askPeers())) {
		return
	}
	t.pause()
	if leader := t.server.leader(); leader != nil {
		leader.append(func(e *entry) { e.listing = listing })
	}
}

func (t *maintainer) awaitAdmission(now status) outcome {
	t.joining = true
	peers := t.askPeers()
	if raftguard.SuccessorOf(now.cluster, peers) != nil {
		return t.giveUpFile("another cluster answers")
	}
	if t.responder != nil {
		t.answerForServer(now.cluster)
	}
	return goOn
}

func (t *maintainer) awaitLeader(now status) outcome {
	switch own := (raftguard.Answer{Cluster: now.cluster, Server: now.id}); {
	case !raftguard.WasRemoved(own, int64(now.last.index), t.askPeers()):
		return goOn
	case t.hasConnected:
		return hasLeft
	}
	return t.giveUpFile("its server was removed")
}

func (t *maintainer) giveUpFile(why string) outcome {
	t.report("%v joins afresh: %s", t, why)
	t.unfit = t.disk.file
	return joinAgain
}
