package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/snapshot"
)

// Scores are hints, and promote is the gate. They stay near the shell agent's
// 10 and 5 so that a mixed cluster elects sensibly.
const (
	masterScore   pacemaker.Score = 10
	followerScore pacemaker.Score = 5
)

// ScoreFor returns the promotion score that goes with a verdict.
func ScoreFor(verdict guard.Verdict) pacemaker.Score {
	if verdict.Outcome != guard.Promote {
		return pacemaker.Never
	}
	return followerScore + pacemaker.Score(verdict.Preference)
}

func statusFor(verdict guard.Verdict) string {
	switch verdict.Outcome {
	case guard.Refuse:
		return "refused: " + verdict.Explain()
	case guard.Wait:
		return "waiting: " + verdict.Explain()
	}
	return ""
}

// report surveys the copy and publishes what it found.
func (a *Agent) report(ctx context.Context) (guard.Report, error) {
	report, err := a.describe(ctx)
	if err != nil {
		return report, err
	}
	return report, a.Cluster.SetReport(ctx, a.Node, &report)
}

func (a *Agent) describe(ctx context.Context) (guard.Report, error) {
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return guard.Report{}, err
	}
	memory := &a.Memory
	report := guard.Report{
		Copy: survey.Copy, Synced: memory.Synced, Serves: memory.Leading != nil,
		Predecessor: memory.Predecessor, WaitingSince: memory.WaitingSince, Health: a.health(),
	}
	if following := memory.Following; following != nil {
		report.Follows, report.Link = following.Master, a.ownLink()
		report.Indirect = following.Address == a.Config.Network.MasterIP && !a.Config.Network.MasterIPOnly
	}
	if !report.HoldsData() {
		report.HasSnapshot = slices.ContainsFunc(a.Vault.List(), func(s snapshot.Snapshot) bool { return s.Copy.HoldsData() })
	}
	return report, nil
}

func (a *Agent) health() guard.Health {
	return guard.Health{Time: a.Clock.Now().UTC(), Disk: a.Files.Disk(), FileFault: a.Memory.FileFault, SnapshotsFail: a.Memory.SnapshotFault != ""}
}

// withReports completes a view with the peers' reports and this node's own.
func (a *Agent) withReports(ctx context.Context, view pacemaker.View, own guard.Report) pacemaker.View {
	peers := slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool { return node == a.Node || !view.Hosts[node].Online })
	view.Reports = a.Cluster.Reports(ctx, peers)
	view.Reports[a.Node] = own
	return view
}

func (a *Agent) election(view pacemaker.View) guard.Election {
	election := view.Election()
	election.Now, election.Policy = a.Clock.Now(), a.Config.Policy
	return election
}

// evidence is what the guard went by, for the decision log.
type evidence struct {
	Witness    *guard.Witness              `json:"witness,omitzero"`
	LastMaster guard.Node                  `json:"last_master,omitzero"`
	Reports    map[guard.Node]guard.Report `json:"reports"`
}

func evidenceIn(view pacemaker.View) evidence {
	return evidence{view.Witness, view.LastMaster, view.Reports}
}

// show publishes the score and the texts for "pcs status --full". It writes
// only what has changed, since each change aborts the running transition.
func (a *Agent) show(ctx context.Context, view pacemaker.View, score pacemaker.Score, status string) error {
	host := view.Hosts[a.Node]
	if a.Clock.Now().Before(a.Memory.YieldUntil) && anotherCanServe(view, a.Node) {
		score, status = pacemaker.Never, cmp.Or(status, "yielding: northd kept failing here; see its log")
	}
	if a.Memory.Leading != nil && view.Reports[a.Node].Disk.IsFull() && a.hasSuccessor(view) {
		score, status = pacemaker.Never, "yielding: disk full; a follower takes over"
	}
	err := a.setScore(ctx, host.Score, score)
	if status = ocf.ASCII(status); status != host.Status {
		if strings.HasPrefix(status, "waiting") {
			a.Log.Warnf("%s", status)
		} else if status != "" {
			a.Log.Record(events.Refusal, evidenceIn(view), "%s", status)
		}
		err = errors.Join(err, a.Cluster.SetStatus(ctx, a.Node, status))
	}
	if warning := ocf.ASCII(a.warning(view)); warning != host.Warning {
		if warning != "" {
			a.Log.Warnf("%s", warning)
		}
		err = errors.Join(err, a.Cluster.SetWarning(ctx, a.Node, warning))
	}
	return err
}

func (a *Agent) setScore(ctx context.Context, shown *pacemaker.Score, score pacemaker.Score) error {
	if written := a.Memory.Score; shown != nil && *shown == score && written != nil && *written == score {
		return nil
	}
	// A new score can make Pacemaker cancel, and so kill, the monitor that wrote it.
	a.Memory.Score = nil
	a.Remember(a.Memory)
	err := a.Cluster.SetScore(ctx, a.Node, score)
	if err == nil {
		a.Memory.Score = &score
	}
	return err
}

// Withdraw takes the node out of the running. The host's attributes outlast
// the servers, and could otherwise describe a disk that has been emptied since.
func (a *Agent) Withdraw(ctx context.Context) error {
	a.Memory.Audited, a.Memory.RetryUntil = never, never
	// The score goes first: with a score and no report, the node would pass for the shell agent's.
	return errors.Join(a.setScore(ctx, a.Memory.Score, pacemaker.Never), a.Cluster.SetReport(ctx, a.Node, nil))
}

// Retire removes what only this agent publishes, once the shell agent has taken
// its place. A report that stayed would have the peers believe the node guarded.
func (a *Agent) Retire(ctx context.Context) error {
	a.Memory = Memory{}
	return errors.Join(a.Cluster.SetReport(ctx, a.Node, nil), a.Cluster.SetStatus(ctx, a.Node, ""), a.Cluster.SetWarning(ctx, a.Node, ""))
}

func anotherCanServe(view pacemaker.View, self guard.Node) bool {
	return slices.ContainsFunc(view.Nodes(), func(node guard.Node) bool { return node != self && canServe(view, node) })
}

func canServe(view pacemaker.View, node guard.Node) bool {
	host := view.Hosts[node]
	return host.Score != nil && *host.Score >= 0 && host.IsHealthy() && !host.Banned && !view.Reports[node].Disk.IsFull()
}

// hasSuccessor reports whether a follower can serve, and is connected to get the master's last writes.
func (a *Agent) hasSuccessor(view pacemaker.View) bool {
	links := a.Servers.Links()
	for node, replica := range a.Memory.Leading.Replicas {
		if _, confirmed := replica.confirm(links); confirmed && canServe(view, node) {
			return true
		}
	}
	return false
}

// warning returns the gravest standing condition that stops nothing, or "".
func (a *Agent) warning(view pacemaker.View) string {
	var viaMasterIP string
	if f := a.Memory.Following; f != nil && f.Address == a.Config.Network.MasterIP && !a.Config.Network.ReplicateViaMasterIP {
		viaMasterIP = "replicating through master_ip, not the address of " + string(f.Master) + "; a switchover may lose writes"
	}
	return cmp.Or(a.Vault.Hazard(), a.Memory.SnapshotFault, view.Reports[a.Node].SchemaNewer, viaMasterIP)
}
