package raft

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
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
// or one that joins a known cluster. Until the server is a member, the responder stays.
func (r *runner) obtainMemberFile(ctx context.Context) (err error) {
	var held *fileState
	began := time.Now()
	for pause := tick / 2; ; pause = min(pause*3/2, slowestRound) {
		// An operator's command may have replaced the file.
		if held == nil || held.file != dbfile.FileID(r.File) {
			if held, err = r.examine(ctx); err != nil {
				return err
			}
		}
		var plan raftguard.Plan
		startup, fault := r.readWitness(ctx, held.own)
		if m := held.membership; m != nil && (startup.Witnessed == "" || startup.Witnessed == guard.ClusterID(m.Cluster)) {
			r.joining = m.Joining
			return r.answerAsJoining(guard.ClusterID(m.Cluster))
		}
		if err := r.answerPeers(fixed(held.own)); err != nil {
			return err
		}
		switch m := held.membership; {
		case fault != nil:
			plan = raftguard.Wait("the witness cannot be read: %v", fault)
		case m != nil && !m.Joining:
			plan = raftguard.Wait("its file is of cluster %v, but the witness names %v; see: ovndb-ocf raft repair", guard.ClusterID(m.Cluster), startup.Witnessed)
		default:
			startup.Peers, startup.Patient = r.AskPeers(ctx), time.Since(began) < r.BootstrapWait
			plan, held.own.Sees = startup.Decide(), startup.Reachable()
		}
		held.own.Claims, held.own.Note = plan.Step == raftguard.Claim || plan.Step == raftguard.Create, plan.Why
		r.responder.say(fixed(held.own))
		switch plan.Step {
		case raftguard.KeepWaiting:
			r.remind(reminder, "%v waits: %s", r.DB, plan.Why)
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

func (r *runner) readWitness(ctx context.Context, own raftguard.Answer) (raftguard.Startup, error) {
	view, err := r.view(ctx)
	return raftguard.Startup{Own: own, Witness: view.Witness, LastMaster: view.LastMaster, Witnessed: ClusterIn(view.Witness, r.DB)}, cmp.Or(err, view.WitnessFault)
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
	kind, verb := events.Join, "joining"
	if r.joining = plan.Step == raftguard.Join; r.joining {
		err = r.stageJoin(ctx, plan.Cluster)
	} else {
		kind, verb = events.Founding, "founding a cluster"
		err = r.createCluster(ctx, startup.Own)
	}
	if err != nil {
		return false, err
	}
	aside, err := r.commit()
	if err != nil {
		return false, err
	}
	if aside != "" {
		r.Log.Warnf("%v: the old file is now %s", r.DB, aside)
	}
	r.Log.Record(kind, append(startup.Peers, startup.Own), "%v: %s: %s", r.DB, verb, plan.Why)
	if r.joining {
		return true, r.answerAsJoining(plan.Cluster.ID())
	}
	return true, nil
}

func (r *runner) createCluster(ctx context.Context, own raftguard.Answer) error {
	fresh := ovsdb.NewCluster{Index: 1, ElectionTimer: r.ElectionTimer}
	if own.Copy == nil {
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

// answerAsJoining has the responder speak for a server that is about to join. A member needs none.
func (r *runner) answerAsJoining(cluster guard.ClusterID) error {
	if !r.joining {
		return nil
	}
	return r.answerPeers(fixed(joiner(raftguard.Answer{Address: r.Address, Cluster: cluster})))
}

func (r *runner) answerPeers(answer func() raftguard.Answer) (err error) {
	if r.responder == nil {
		r.responder, err = r.startResponder(answer)
	} else {
		r.responder.say(answer)
	}
	return err
}

// fileState is what a node found in one file.
type fileState struct {
	file string
	// membership is set if a server can run on the file, and own otherwise describes the node.
	membership *ovsdb.Membership
	own        raftguard.Answer
}

func (r *runner) examine(ctx context.Context) (*fileState, error) {
	defer debug.FreeOSMemory()
	held := &fileState{file: dbfile.FileID(r.File)}
	contents, err := r.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	if r.isUsable(ctx, contents) {
		held.membership = contents.Membership
	}
	held.own, err = r.describe(ctx, contents)
	return held, err
}

// isUsable reports whether a file is this node's own, and a server can run on it.
// The server would cut a damaged log short, and so forget its votes and promises.
func (r *runner) isUsable(ctx context.Context, contents *dbfile.Contents) bool {
	if contents == nil || contents.Damage != nil || contents.Membership == nil {
		return false
	}
	m := contents.Membership
	address := r.addressOf(ctx, m.Address)
	return !m.Left && m.Cluster != "" && (address == r.Address || !address.IsValid()) && (!m.Joining || guard.ClusterID(m.Cluster) != r.abandoned)
}

// describe says what a node without a usable file has.
func (r *runner) describe(ctx context.Context, contents *dbfile.Contents) (raftguard.Answer, error) {
	own := raftguard.Answer{Address: r.Address, Node: r.Name, Standing: raftguard.Waiting, Note: "it is asking its peers", Bootstrap: r.Bootstrap}
	switch {
	case contents == nil:
	case contents.Membership != nil && contents.Membership.Joining && contents.Membership.Cluster == "", contents.Size == 0:
		// It was meant to join, or was cut short: either way there may be a cluster.
		own.Bootstrap = false
	case contents.Membership != nil:
		own.PastCluster = fmt.Sprintf("a file of cluster %v that it cannot run on", guard.ClusterID(contents.Membership.Cluster))
	case contents.Format == ovsdb.Clustered:
		own.PastCluster = "a member's file that is damaged"
	case contents.Damage != nil && (contents.Database == nil || r.DB.Counts(contents.Count).Size() == 0):
		own.PastData = "a file that is damaged"
	default:
		survey, err := dbfile.SurveyFiles(ctx, r.standalonePaths(), dbfile.NoSchemas)
		if err != nil {
			return own, err
		}
		own.Copy = &survey.Copy
		own.Lineage, own.Counts = r.DB.Share(survey.Copy)
	}
	for _, s := range slices.Backward(r.Stores.Openable()) {
		if s.Cluster(r.DB) != "" {
			own.PastCluster = fmt.Sprintf("the snapshot %s of cluster %v", s.ID, s.Cluster(r.DB))
		}
		if lineage, counts := r.DB.Share(s.Copy); counts.Size() > 0 && own.Counts.Size() == 0 {
			own.PastData, own.Lineage = fmt.Sprintf("the snapshot %s with %s", s.ID, counts.Brief()), lineage
		}
	}
	return own, nil
}

// standalonePaths returns the pair as active/backup left it. The other database
// may have moved to Raft already, and both must judge by the same evidence.
func (r *runner) standalonePaths() ovn.Pair[string] {
	paths, other := r.paths(), r.DB.Other()
	for _, path := range slices.Backward(append(dbfile.File(paths[other]).KeptAs(aside), paths[other])) {
		if _, err := dbfile.SchemaAt(path); err == nil {
			paths[other] = path
			break
		}
	}
	return paths
}
