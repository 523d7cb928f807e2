package raft

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
)

const (
	slowestRound = 2 * time.Second
	// reminder is how often a wait that goes on is logged again.
	reminder = time.Minute
)

// obtainMemberFile returns once the node has a file that a server can run on: a member's,
// or one that joins a known cluster. The responder stays until that server may take clients.
func (r *runner) obtainMemberFile(ctx context.Context) (err error) {
	var held *fileState
	r.began, r.chosen = time.Now(), false
	for pause := tick / 2; ; pause = min(pause*3/2, slowestRound) {
		// An operator's command may have replaced the file.
		if held == nil || held.file != dbfile.FileID(r.File) {
			if held, err = r.examine(ctx); err != nil {
				return err
			}
		}
		plan, startup, isUsable, err := r.planFor(ctx, held)
		if err != nil || isUsable {
			return err
		}
		switch plan.Step {
		case raftguard.KeepWaiting:
		case raftguard.Claim:
			pause = tick / 4
		default:
			if done, err := r.carryOut(ctx, plan, startup, held.file); done || err != nil {
				return err
			}
		}
		if err := process.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// planFor says what to do with a file, or that a server is to run on it.
func (r *runner) planFor(ctx context.Context, held *fileState) (plan raftguard.Plan, startup raftguard.Startup, isUsable bool, err error) {
	if m := held.membership; m != nil {
		cluster := guard.ClusterID(m.Cluster)
		if r.joining, r.provisional = m.Joining, r.provisionOf(cluster); r.provisional != nil && len(m.Servers) == 1 {
			plan, startup, err = r.decide(ctx, &r.provisional.Own)
			return plan, startup, plan.Step != raftguard.Join, err
		}
		view, _ := r.view(ctx) // a member need not wait for Pacemaker, whose monitor judges it later
		switch witnessed := ClusterIn(view.Witness, r.DB); {
		case witnessed == "" || witnessed == cluster:
			r.answerForServer(cluster)
			return plan, startup, true, nil
		case !m.Joining:
			plan = raftguard.Wait("its file is of cluster %v, but the witness names %v; see: ovndb-ocf raft repair", cluster, witnessed)
			return plan, startup, false, r.announce(&held.own, plan)
		}
	}
	plan, startup, err = r.decide(ctx, &held.own)
	return plan, startup, false, err
}

// decide asks every peer once, and tells them the outcome.
func (r *runner) decide(ctx context.Context, own *raftguard.Answer) (plan raftguard.Plan, startup raftguard.Startup, err error) {
	if err := r.answerPeers(fixed(*own)); err != nil {
		return plan, startup, err
	}
	view, err := r.view(ctx)
	if err = cmp.Or(err, view.WitnessFault); err != nil {
		plan = raftguard.Wait("the witness cannot be read: %v", err)
	} else {
		startup = raftguard.Startup{
			Own: *own, Peers: r.AskPeers(ctx), Patient: time.Since(r.began) < r.BootstrapWait,
			Witness: view.Witness, LastMaster: view.LastMaster, Witnessed: ClusterIn(view.Witness, r.DB),
		}
		plan, own.Sees = startup.Decide(), startup.Reachable()
	}
	return plan, startup, r.announce(own, plan)
}

func (r *runner) announce(own *raftguard.Answer, plan raftguard.Plan) error {
	own.Claims, own.Note = plan.Step == raftguard.Claim || plan.Step == raftguard.Create, plan.Why
	if plan.Step == raftguard.KeepWaiting {
		r.remind(reminder, "%v waits: %s", r.DB, plan.Why)
	}
	return r.answerPeers(fixed(*own))
}

// carryOut joins or creates, unless the file has changed since it was described.
func (r *runner) carryOut(ctx context.Context, plan raftguard.Plan, startup raftguard.Startup, described string) (done bool, err error) {
	unlock, err := r.lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	if described != dbfile.FileID(r.File) {
		return false, nil
	}
	cluster, isProvisional := plan.Cluster.ID(), true
	if r.joining, r.chosen = plan.Step == raftguard.Join, plan.Step == raftguard.Create; r.joining {
		isProvisional, err = plan.Cluster.IsProvisional(), r.stageJoin(ctx, plan.Cluster)
	} else {
		cluster = guard.ClusterID(ovsdb.RandomUUID().String())
		err = r.createCluster(ctx, startup, cluster)
	}
	if err == nil && isProvisional {
		err = r.markProvisional(cluster, startup.Own)
	}
	if err != nil {
		return false, err
	}
	aside, err := r.commit()
	if err != nil {
		return false, err
	}
	if r.provisional = r.provisionOf(cluster); aside != "" {
		r.Log.Warnf("%v: the old file is now %s", r.DB, aside)
	}
	if r.record(plan, startup); r.joining {
		r.answerForServer(cluster)
	}
	return true, nil
}

func (r *runner) record(plan raftguard.Plan, startup raftguard.Startup) {
	kind, verb := events.Founding, "creating a cluster"
	switch plan.Step {
	case raftguard.Join:
		kind, verb = events.Join, "joining"
	case raftguard.Provision:
		verb = "creating a provisional cluster, which serves only this node's socket"
	}
	r.Log.Record(kind, append(startup.Peers, startup.Own), "%v: %s: %s", r.DB, verb, plan.Why)
}

func (r *runner) createCluster(ctx context.Context, startup raftguard.Startup, id guard.ClusterID) error {
	fresh := ovsdb.NewCluster{ID: string(id), Index: 1, ElectionTimer: startup.ElectionTimer()}
	if startup.Own.Copy == nil {
		schema, err := ovsdb.ReadSchema(r.Schema)
		if err != nil {
			return err
		}
		return r.stageNewCluster(ctx, ovsdb.NewDatabase(schema), fresh)
	}
	contents, err := r.read(ctx, ovsdb.KeepAll)
	if err != nil || contents == nil {
		return fmt.Errorf("read the standalone copy: %w", err)
	}
	if err := r.Client.WidenConnections(r.DB, contents.Database, r.Address); err != nil {
		return err
	}
	return r.stageNewCluster(ctx, contents.Database, fresh)
}

// answerForServer has the responder speak for a server that takes no clients.
func (r *runner) answerForServer(cluster guard.ClusterID) {
	config, isProvisional := r.Config, r.provisional != nil
	answer := func() raftguard.Answer {
		own := config.askServer(context.Background())
		if own.Standing == raftguard.Silent {
			return raftguard.Answer{Standing: raftguard.Unresponsive, Cluster: cluster, Note: "its server is starting"}
		}
		own.Closed, own.Provisional = true, isProvisional
		return own
	}
	if r.joining {
		own := joiner(raftguard.Answer{Address: r.Address, Cluster: cluster, Index: r.logEnd})
		own.Note = cmp.Or(r.obstacle, own.Note)
		answer = fixed(own)
	}
	if err := r.answerPeers(answer); err != nil {
		r.remind(time.Hour, "%v: peers cannot ask this node: %v", r.DB, err)
	}
}

func (r *runner) answerPeers(answer func() raftguard.Answer) (err error) {
	if r.responder == nil {
		r.responder, err = r.startResponder(answer)
	} else {
		r.responder.say(answer)
	}
	return err
}
