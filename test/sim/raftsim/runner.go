package raftsim

import (
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
)

// runner is "raft run" until its server starts. At each pause anything else may happen, a crash included.
type runner struct {
	*node
	resume      func() (struct{}, bool)
	pause, stop func()

	responder       func() raftguard.Answer
	provisional     *raftguard.Answer
	joining, chosen bool
	unfit           *file
	// patience is how many more rounds silent peers have to answer.
	patience int
	// asked is when the last round began, and why is what came of it.
	asked int
	why   string
}

// outcome is how one round of looking after a server ends.
type outcome int

const (
	goOn outcome = iota
	joinAgain
	hasLeft
)

func (r *runner) run() {
	for result := joinAgain; result == joinAgain; {
		r.obtainMemberFile()
		result = r.serve()
	}
	r.report("%v has left its cluster", r)
	r.responder = fixed(raftguard.Answer{Standing: raftguard.Waiting, Left: true, PastCluster: "left a cluster"})
	for {
		r.pause()
	}
}

func fixed(answer raftguard.Answer) func() raftguard.Answer {
	return func() raftguard.Answer { return answer }
}

func (r *runner) obtainMemberFile() {
	r.chosen, r.patience = false, r.IntN(3)
	for own := r.describe(); ; r.pause() {
		plan, startup, isUsable := r.planFor(&own)
		if isUsable {
			return
		} else if plan.Step != raftguard.KeepWaiting && plan.Step != raftguard.Claim {
			r.carryOut(plan, startup)
			return
		}
	}
}

func (r *runner) planFor(own *raftguard.Answer) (plan raftguard.Plan, startup raftguard.Startup, isUsable bool) {
	f := r.disk.file
	if f == nil || f.cluster == "" || f == r.unfit || f.left || !f.isJoining() && !f.last.has(f.id) {
		plan, startup = r.decide(own)
		return plan, startup, false
	}
	if r.joining, r.provisional = f.isJoining(), r.provisionOf(f.cluster); r.provisional != nil && !r.joining && len(f.last.members) == 1 {
		plan, startup = r.decide(r.provisional)
		return plan, startup, plan.Step != raftguard.Join
	}
	r.answerForServer(f.cluster)
	return plan, startup, true
}

// askPeers gets each answer at another moment, in any order.
func (r *runner) askPeers() []raftguard.Answer {
	answers := make([]raftguard.Answer, len(r.nodes)-1)
	for _, i := range r.Perm(len(answers)) {
		r.pause()
		peer := r.nodes[i]
		if i >= r.number {
			peer = r.nodes[i+1]
		}
		answers[i] = r.ask(peer)
	}
	r.pause()
	return answers
}

func (r *runner) decide(own *raftguard.Answer) (raftguard.Plan, raftguard.Startup) {
	r.responder, r.asked = fixed(*own), r.now
	startup := raftguard.Startup{Own: *own, Peers: r.askPeers(), Patient: r.patience > 0}
	plan := r.rules.Decide(startup)
	own.Sees, own.Claims = startup.Reachable(), plan.Step == raftguard.Claim || plan.Step == raftguard.Create
	r.responder = fixed(*own)
	if r.patience--; r.transcript != nil && r.why != string(plan.Step)+plan.Why {
		r.why = string(plan.Step) + plan.Why
		r.say("%v: %s: %s", r, plan.Step, plan.Why)
	}
	return plan, startup
}

func (r *runner) carryOut(plan raftguard.Plan, startup raftguard.Startup) {
	r.pause()
	var staged *file
	switch r.joining, r.chosen = plan.Step == raftguard.Join, plan.Step == raftguard.Create; {
	case r.joining:
		staged = r.newJoin(plan.Cluster)
	case startup.Own.Copy == nil:
		staged = r.newCluster(r.node, rows{})
	default:
		staged = r.newCluster(r.node, r.disk.file.last.rows)
	}
	if r.chosen {
		r.chosenAt[staged.cluster] = r.asked
	}
	if !r.joining || plan.Cluster.IsProvisional() {
		if r.disk.marks == nil {
			r.disk.marks = map[guard.ClusterID]raftguard.Answer{}
		}
		r.disk.marks[staged.cluster] = startup.Own
	}
	r.pause()
	r.disk.commit(staged)
	r.report("%v has a file of cluster %v as %s", r, staged.cluster, staged.id)
	if r.provisional = r.provisionOf(staged.cluster); r.joining {
		r.answerForServer(staged.cluster)
	}
}

func (r *runner) answerForServer(cluster guard.ClusterID) {
	if r.joining {
		own := joiner(cluster)
		if r.server != nil && !r.server.isJoining() {
			own.Index = r.server.last.index
		}
		r.responder = fixed(own)
		return
	}
	isProvisional := r.provisional != nil
	r.responder = func() raftguard.Answer {
		if r.server == nil {
			return raftguard.Answer{Standing: raftguard.Unresponsive, Cluster: cluster, Note: "its server is starting"}
		}
		own := r.server.answer()
		own.Closed, own.Provisional = true, isProvisional
		return own
	}
}

func (r *runner) serve() (result outcome) {
	r.pause()
	r.server = &server{file: r.disk.file, node: r.node, joining: r.disk.file.isJoining()}
	for t := (&maintainer{runner: r}); result == goOn; {
		r.pause()
		result = t.round()
	}
	r.pause()
	if r.server = nil; r.provisional == nil {
		r.disk.save()
	}
	r.pause()
	return result
}
