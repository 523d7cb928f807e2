package member

import (
	"cmp"
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

const (
	slowestRound = 2 * time.Second
	// reminder is how often a wait that goes on is logged again.
	reminder = time.Minute
)

// obtainMemberFile returns once the node has a file that a server can run on: a member's,
// or one that joins a known cluster. The responder stays until that server may take clients.
func (r *Runner) obtainMemberFile(ctx context.Context) (err error) {
	var file *fileState
	r.began, r.chosen, r.keptOut, r.presentFile = r.Clock.Now(), false, "", ""
	for pause := tick / 2; ; pause = min(pause*3/2, slowestRound) {
		// An operator's command may have replaced the file.
		if file == nil || file.id != r.Disk.FileID() {
			file, err = r.examine(ctx)
			if err != nil {
				return err
			}
		}
		plan, startup, err := r.planFor(ctx, file)
		if err != nil {
			return err
		}
		switch plan.Step {
		case raftguard.Serve:
			return nil
		case raftguard.KeepWaiting:
		case raftguard.Claim:
			pause = tick / 4
		default:
			done, err := r.carryOut(ctx, plan, startup, file)
			if done || err != nil {
				return err
			}
		}
		if err := r.Clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// planFor says what to do with a file. Serve means that a server is to run on it.
func (r *Runner) planFor(ctx context.Context, file *fileState) (raftguard.Plan, raftguard.Startup, error) {
	if !file.isUsable {
		return r.decide(ctx, &file.own)
	}
	serve := raftguard.Plan{Step: raftguard.Serve}
	cluster := guard.ClusterID(file.Membership.Cluster)
	r.joining, r.provisional = file.Membership.Joining, r.provisionOf(cluster)
	r.isAlone = len(file.Membership.Servers) == 1
	if r.provisional != nil && r.isAlone {
		plan, startup, err := r.decide(ctx, r.provisional)
		if plan.Step != raftguard.Join {
			plan = serve
		}
		return plan, startup, err
	}
	witnessed := r.witnessed(ctx)
	if witnessed == "" || witnessed == cluster {
		r.answerForServer(cluster)
	} else if r.joining {
		return r.decide(ctx, &file.own)
	}
	plan, startup := r.reviewFile(ctx, file, witnessed)
	switch {
	case plan.Step == raftguard.Join:
		return plan, startup, nil
	case witnessed != "" && witnessed != cluster:
		plan = raftguard.Wait("its file is of cluster %v, but the witness names %v; see: ovndb-ocf raft repair", cluster, witnessed)
		return plan, startup, r.announce(&file.own, plan)
	case plan.Step == raftguard.KeepWaiting:
		return plan, startup, r.announce(&file.own, plan)
	}
	return serve, startup, nil
}

// reviewFile looks before a server starts, since one whose log has forked aborts, or spoils its peers' logs.
func (r *Runner) reviewFile(ctx context.Context, file *fileState, witnessed guard.ClusterID) (raftguard.Plan, raftguard.Startup) {
	if r.joining {
		return raftguard.Plan{Step: raftguard.Serve}, raftguard.Startup{}
	}
	review := raftguard.Review{
		Own:   raftguard.Answer{Address: r.Address, Standing: raftguard.Member, Cluster: file.Log.Cluster, Closed: true},
		Peers: r.Network.Glance(ctx), Log: &file.Log, Members: len(file.Membership.Servers), Witnessed: witnessed,
	}
	if _, hasLeader := raftguard.LeaderOf(file.Log.Cluster, review.Peers); hasLeader {
		review.Earlier = r.earlierLogs(ctx, file.Log)
	}
	plan := review.Decide()
	if plan.Step == raftguard.Join {
		// The event is to have the counts.
		review.Peers = r.Network.Ask(ctx)
		plan = review.Decide()
	}
	// For any other reason to wait, the server runs and keeps clients out.
	if plan.Step == raftguard.KeepWaiting && !review.HasForked() {
		plan = raftguard.Plan{Step: raftguard.Serve}
	}
	return plan, raftguard.Startup{Own: file.own, Peers: review.Peers}
}

// decide asks every peer once, and tells them the outcome.
func (r *Runner) decide(ctx context.Context, own *raftguard.Answer) (plan raftguard.Plan, startup raftguard.Startup, err error) {
	own.Saved = r.findSaved(ctx, *own)
	if err := r.respond(fixed(*own)); err != nil {
		return plan, startup, err
	}
	view, err := r.Cloud.View(ctx)
	if err = cmp.Or(err, view.WitnessFault); err != nil {
		plan = raftguard.Wait("the witness cannot be read: %v", err)
	} else {
		startup = raftguard.Startup{
			Own: *own, Peers: r.Network.Ask(ctx), Patient: r.since(r.began) < r.BootstrapWait,
			Witness: view.Witness, LastMaster: view.LastMaster, Witnessed: raft.ClusterIn(view.Witness, r.DB),
		}
		plan, own.Sees = startup.Decide(), startup.Reachable()
	}
	return plan, startup, r.announce(own, plan)
}

// findSaved returns the copy that is to be restored in place of an empty cluster, or nil. northd fills an SB beside a full NB.
func (r *Runner) findSaved(ctx context.Context, own raftguard.Answer) *guard.Saved {
	if own.Counts.Size() > 0 {
		return nil
	}
	saved := r.Cloud.Saved(ctx)
	if saved != nil && r.DB == ovn.SB && r.Cloud.NBHasSwitches(ctx) {
		return nil
	}
	return saved
}

func (r *Runner) announce(own *raftguard.Answer, plan raftguard.Plan) error {
	own.Claims, own.Note = plan.Step == raftguard.Claim || plan.Step == raftguard.Create, plan.Why
	if plan.Step == raftguard.KeepWaiting {
		r.remind(reminder, "%v waits: %s", r.DB, plan.Why)
	}
	return r.respond(fixed(*own))
}

// carryOut joins or creates, unless the file has changed since it was described.
func (r *Runner) carryOut(ctx context.Context, plan raftguard.Plan, startup raftguard.Startup, file *fileState) (done bool, err error) {
	unlock, err := r.Disk.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	if file.id != r.Disk.FileID() {
		return false, nil
	}
	cluster, err := r.stage(ctx, plan, startup)
	if err != nil {
		return false, err
	}
	aside, err := r.commit(ctx, file.Log.Cluster)
	if err != nil {
		return false, err
	}
	if aside != "" {
		r.Log.Warnf("%v: the old file is now %s", r.DB, aside)
	}
	r.joining, r.chosen, r.provisional = plan.Step == raftguard.Join, plan.Step == raftguard.Create, r.provisionOf(cluster)
	r.isAlone = !r.joining
	r.record(plan, startup)
	if r.joining {
		r.answerForServer(cluster)
	}
	return true, nil
}

// stage puts a provisional cluster's mark on disk before its file is in place, so a crash leaves no such file without its mark.
func (r *Runner) stage(ctx context.Context, plan raftguard.Plan, startup raftguard.Startup) (cluster guard.ClusterID, err error) {
	isProvisional := true
	if plan.Step == raftguard.Join {
		cluster, isProvisional = plan.Cluster.ID(), plan.Cluster.IsProvisional()
		err = r.Disk.StageJoin(ctx, plan.Cluster)
	} else {
		cluster, err = r.Disk.StageCluster(ctx, startup.ElectionTimer(), startup.Own.Copy)
	}
	if err != nil || !isProvisional {
		return cluster, err
	}
	return cluster, r.Disk.MarkProvisional(cluster, startup.Own)
}

func (r *Runner) record(plan raftguard.Plan, startup raftguard.Startup) {
	kind, verb := events.Founding, "creating a cluster"
	switch plan.Step {
	case raftguard.Join:
		kind, verb = events.Join, "joining"
	case raftguard.Provision:
		verb = "creating a provisional cluster, which serves only this node's socket"
	}
	r.Log.Record(kind, append(startup.Peers, startup.Own), "%v: %s: %s", r.DB, verb, plan.Why)
}

// answerForServer has the responder speak for a server that takes no clients.
func (r *Runner) answerForServer(cluster guard.ClusterID) {
	server, isProvisional, keptOut := r.Server, r.provisional != nil, r.keptOut
	answer := func() raftguard.Answer {
		own := server.Answer(context.Background())
		if own.Standing == raftguard.Silent {
			return raftguard.Answer{Standing: raftguard.Unresponsive, Cluster: cluster, Note: "its server is starting"}
		}
		own.Closed, own.Provisional, own.Note = true, isProvisional, cmp.Or(own.Note, keptOut)
		return own
	}
	if r.joining {
		own := raft.Joiner(raftguard.Answer{Address: r.Address, Cluster: cluster, Index: r.logEnd})
		own.Note = cmp.Or(r.obstacle, own.Note)
		answer = fixed(own)
	}
	if err := r.respond(answer); err != nil {
		r.remind(time.Hour, "%v: peers cannot ask this node: %v", r.DB, err)
	}
}

func (r *Runner) respond(answer func() raftguard.Answer) error {
	err := r.Network.Respond(answer)
	r.responds = err == nil
	return err
}

func (r *Runner) stopResponding() {
	r.Network.StopResponding()
	r.responds = false
}

func fixed(answer raftguard.Answer) func() raftguard.Answer {
	return func() raftguard.Answer { return answer }
}
