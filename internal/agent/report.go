package agent

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// report surveys the copy and publishes what it found.
func (a *Agent) report(ctx context.Context) (guard.Report, error) {
	report, err := a.describe(ctx)
	if err != nil {
		return report, err
	}
	return report, a.Pacemaker.SetReport(ctx, a.Node, &report)
}

func (a *Agent) describe(ctx context.Context) (guard.Report, error) {
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return guard.Report{}, err
	}
	common := &a.common
	report := guard.Report{
		Copy: survey.Copy, Synced: common.Synced, Serves: a.leading() != nil,
		Predecessor: common.Predecessor, WaitingSince: a.unpromoted().WaitingSince, Health: a.health(),
		Witness: a.Files.Witness(), AheadOf: common.AheadOf, Lost: a.Losses.Open(ctx),
	}
	if following := a.following(); following != nil {
		links := a.Servers.OwnLinks()
		report.Follows, report.Syncing, report.SBDelayed = following.Master, following.Syncing, following.SBDelayed
		report.Link, report.SBLink = links[ovn.NB].Local, links[ovn.SB].Local
		report.SBUnlinked = report.Link.IsValid() && !report.SBLink.IsValid()
		report.Indirect = following.Address == a.Config.Network.MasterIP && !a.Config.Network.MasterIPOnly
	}
	report.HasSnapshot = report.Counts.NBIsEmpty() && slices.ContainsFunc(a.Snapshots.List(), func(s snapshot.Snapshot) bool {
		return !s.Copy.Counts.NBIsEmpty() || s.Copy.HoldsData() && !report.HoldsData()
	})
	if a.following() == nil && a.leading() == nil {
		report.Saved, report.Earlier = a.FindSaved(ctx, survey.Copy), survey.Earlier
	}
	return report, nil
}

func (a *Agent) health() guard.Health {
	return guard.Health{
		Time:          a.Clock.Now().UTC(),
		Disk:          a.Files.Disk(),
		FileFault:     a.common.FileFault,
		SnapshotsFail: a.common.SnapshotFault != "",
	}
}

// withReports completes a view with the peers' reports and this node's own.
func (a *Agent) withReports(ctx context.Context, view pacemaker.View, own guard.Report) pacemaker.View {
	peers := slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool { return node == a.Node || !view.Hosts[node].Online })
	view.Reports = a.Pacemaker.Reports(ctx, peers)
	view.Reports[a.Node] = own
	return view
}

func (a *Agent) election(view pacemaker.View) guard.Election {
	election := view.Election()
	election.Now, election.Policy = a.Clock.Now(), a.Config.Policy
	return election
}

func evidenceIn(view pacemaker.View) evidence {
	return evidence{view.Witness, view.LastMaster, view.Reports}
}
