package agent

import (
	"context"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// setWitness writes the CIB first, so that no disk has a witness that the cluster never had.
func (a *Agent) setWitness(ctx context.Context, witness guard.Witness) error {
	if err := a.Pacemaker.SetWitness(ctx, witness); err != nil {
		return err
	}
	a.warn("keep the witness on disk", a.Files.KeepWitness(&witness))
	return nil
}

// keepWitness copies the CIB's witness to the disk, unless that has a newer one. A CIB can be put back or lost.
func (a *Agent) keepWitness(view pacemaker.View) {
	witness, kept := view.Witness, a.Files.Witness()
	if witness == nil {
		return
	}
	if witness.IsNewerThan(kept) || witness.Lineages.NB != kept.Lineages.NB {
		a.warn("keep the witness on disk", a.Files.KeepWitness(witness))
	}
}

// checked lists the former masters that may have held lost writes, and no longer leave that in doubt.
// A node compares its copy with the master's before it follows, and reports what that found.
func (a *Agent) checked(view pacemaker.View) (nodes []guard.Node) {
	for _, node := range view.Witness.PossibleLoss {
		_, isHost := view.Hosts[node]
		if !isHost || view.Reports[node].Follows == a.Node || view.IsUnguarded(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// clearPossibleLoss takes those nodes out of the witness, and returns the view as it is afterwards.
func (a *Agent) clearPossibleLoss(ctx context.Context, view pacemaker.View) (pacemaker.View, error) {
	checked := a.checked(view)
	if len(checked) == 0 {
		return view, nil
	}
	witness := *view.Witness
	witness.PossibleLoss = slices.DeleteFunc(slices.Clone(witness.PossibleLoss), func(node guard.Node) bool {
		return slices.Contains(checked, node)
	})
	if err := a.setWitness(ctx, witness); err != nil {
		return view, err
	}
	for _, node := range checked {
		// A node that keeps no witness does not run this release's agent, and has compared nothing.
		switch report := view.Reports[node]; {
		case report.Witness == nil:
			const message = "possible loss: the disk of %s, a former master, was never compared with this copy"
			a.Log.Record(events.PossibleLoss, nil, message, node)
		case len(report.Lost) == 0:
			a.Log.Infof("%s is back, and its disk has no write that this master lacks", node)
		}
	}
	view.Witness = &witness
	return view, nil
}
