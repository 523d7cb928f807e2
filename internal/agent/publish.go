package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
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

// standing is why a node is not simply serving or following. The zero value is no reason.
type standing struct {
	text string
	// isWait says that time may end it, so that it is no decision for the event log.
	isWait bool
}

func waitingFor(what string) standing { return standing{"waiting: " + what, true} }

func heldBack(format string, args ...any) standing {
	return standing{text: fmt.Sprintf(format, args...)}
}

func standingFor(verdict guard.Verdict) standing {
	switch verdict.Outcome {
	case guard.Refuse:
		return heldBack("refused: %s", verdict.Explain())
	case guard.Wait:
		return waitingFor(verdict.Explain())
	}
	return standing{}
}

// evidence is what the guard went by, for the decision log.
type evidence struct {
	Witness    *guard.Witness              `json:"witness,omitzero"`
	LastMaster guard.Node                  `json:"last_master,omitzero"`
	Reports    map[guard.Node]guard.Report `json:"reports"`
}

// show publishes the score and the texts for "pcs status --full". It writes
// only what has changed, since each change aborts the running transition.
func (a *Agent) show(ctx context.Context, view pacemaker.View, score pacemaker.Score, status standing) error {
	host := view.Hosts[a.Node]
	if a.Clock.Now().Before(a.common.YieldUntil) && anotherCanServe(view, a.Node) {
		score, status = pacemaker.Never, cmp.Or(status, heldBack("yielding: northd kept failing here; see its log"))
	}
	if a.leading() != nil && view.Reports[a.Node].Disk.IsFull() && a.canHandOver(view) {
		score, status = pacemaker.Never, heldBack("yielding: disk full; a follower takes over")
	}
	err := a.setScore(ctx, host.Score, score)
	if text := ocf.ASCII(status.text); text != host.Status {
		if status.isWait {
			a.Log.Warnf("%s", text)
		} else if text != "" {
			a.Log.Record(events.Refusal, evidenceIn(view), "%s", text)
		}
		err = errors.Join(err, a.Pacemaker.SetStatus(ctx, a.Node, text))
	}
	return errors.Join(err, a.showWarning(ctx, host, a.warning(view)))
}

// showWarning publishes that the storage goes with the container, or else another warning, or none.
func (a *Agent) showWarning(ctx context.Context, host pacemaker.Host, other string) (err error) {
	hazard := a.Snapshots.Hazard()
	if throwaway := hazard != ""; throwaway != host.Throwaway {
		err = a.Pacemaker.SetThrowaway(ctx, a.Node, throwaway)
	}
	warning := ocf.ASCII(cmp.Or(hazard, other))
	if warning == host.Warning {
		return err
	} else if warning != "" {
		a.Log.Warnf("%s", warning)
	}
	return errors.Join(err, a.Pacemaker.SetWarning(ctx, a.Node, warning))
}

func (a *Agent) setScore(ctx context.Context, shown *pacemaker.Score, score pacemaker.Score) error {
	if written := a.common.Score; shown != nil && *shown == score && written != nil && *written == score {
		return nil
	}
	// A new score can make Pacemaker cancel, and so kill, the monitor that wrote it.
	a.common.Score = nil
	a.Remember(a.Memory())
	err := a.Pacemaker.SetScore(ctx, a.Node, score)
	if err == nil {
		a.common.Score = &score
	}
	return err
}

// Withdraw takes the node out of the running. The host's attributes outlast
// the servers, and could otherwise describe a disk that has been emptied since.
func (a *Agent) Withdraw(ctx context.Context) error {
	a.common.Audited, a.common.RetryUntil = never, never
	// The score goes first: with a score and no report, the node would pass for the shell agent's.
	return errors.Join(a.setScore(ctx, a.common.Score, pacemaker.Never), a.Pacemaker.SetReport(ctx, a.Node, nil))
}

// Retire removes what only this agent publishes, once the shell agent has taken
// its place. A report that stayed would have the peers believe the node guarded.
func (a *Agent) Retire(ctx context.Context) error {
	a.forget()
	return errors.Join(a.Pacemaker.SetReport(ctx, a.Node, nil), a.Pacemaker.SetStatus(ctx, a.Node, ""),
		a.Pacemaker.SetWarning(ctx, a.Node, ""),
		a.Pacemaker.SetThrowaway(ctx, a.Node, false), a.Files.KeepWitness(nil))
}

func anotherCanServe(view pacemaker.View, self guard.Node) bool {
	return slices.ContainsFunc(view.Nodes(), func(node guard.Node) bool { return node != self && canServe(view, node) })
}

func canServe(view pacemaker.View, node guard.Node) bool {
	host := view.Hosts[node]
	return host.Score != nil && *host.Score >= 0 && host.IsHealthy() && !host.Banned && !view.Reports[node].Disk.IsFull()
}

// canHandOver reports whether a follower can serve, and is connected to get the master's last writes.
func (a *Agent) canHandOver(view pacemaker.View) bool {
	links := a.allFollowerLinks()
	for node, follower := range a.leading().Followers {
		if follower.isConfirmed(ovn.NB, links) && canServe(view, node) {
			return true
		}
	}
	return false
}

// warning returns the gravest standing condition that stops nothing, or "".
func (a *Agent) warning(view pacemaker.View) string {
	var viaMasterIP string
	if f := a.following(); f != nil && f.Address == a.Config.Network.MasterIP && !a.Config.Network.ReplicateViaMasterIP {
		viaMasterIP = "replicating through master_ip, not the address of " + string(f.Master) + "; a switchover may lose writes"
	}
	return cmp.Or(a.common.SnapshotFault, view.Reports[a.Node].SchemaNewer, viaMasterIP)
}
