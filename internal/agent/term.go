package agent

import (
	"context"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// origin is how a copy has come to begin a term.
type origin struct {
	// accepted says that an operator chose it, so that the floor rises above every other.
	accepted bool
	// replaces is the last stamp of what an operator gave up for it.
	replaces guard.Stamp
	// hasShrunk says that rows have vanished from it, so that its past proves nothing.
	hasShrunk bool
}

func originOf(election guard.Election, node guard.Node, verdict guard.Verdict) origin {
	if verdict.Ground != guard.Accepted {
		return origin{}
	}
	o := origin{accepted: true}
	if election.Acceptance.Restore {
		o.replaces = election.LastStamp()
	}
	election.Acceptance = nil
	o.hasShrunk = election.Decide()[node].Has(guard.Shrunk)
	return o
}

// beginTerm makes the servers active, and records that in the witness and in NB.
func (a *Agent) beginTerm(ctx context.Context, view pacemaker.View, origin origin) error {
	address := a.Servers.OwnAddress()
	activate := func() error {
		if err := a.Servers.Activate(ctx); err != nil {
			return fmt.Errorf("activate: %w", err)
		}
		if err := a.Servers.SetConnections(ctx, address); err != nil {
			return fmt.Errorf("write the Connection rows: %w", err)
		}
		return nil
	}
	survey, err := a.Files.Survey(ctx)
	if err != nil {
		return err
	}
	own := survey.Copy
	// A database gets its lineage from its first write.
	if !own.Lineages.Complete() {
		if err := activate(); err != nil {
			return err
		}
		own.Head, err = a.Servers.Head(ctx)
		if err != nil {
			return err
		}
	}
	// A client may have overwritten the stamp, and a restored CIB the floor.
	own.Stamp.Term = max(own.Stamp.Term, a.common.Head.Stamp.Term)
	witness := a.election(view).NextWitness(a.Node, own, origin.accepted)
	witness.Address = address
	leading := a.leading()
	leadsSameData := leading != nil && own.Lineages == a.common.Head.Lineages
	if leadsSameData && witness.Floor.Below(leading.Floor) && leading.Floor.Term < witness.Term {
		witness.Floor, witness.FloorDigest = leading.Floor, ""
	}
	// The old seal must be gone before the first write makes it untrue. Without
	// quorum a new OVN_REPL_INFO voids it, and monitor catches up later.
	if view.Quorate {
		if err := a.setWitness(ctx, witness); err != nil {
			return err
		}
	}
	if view.LastMaster != a.Node {
		if err := a.Pacemaker.SetLastMaster(ctx, a.Node); err != nil {
			return err
		}
	}
	if err := activate(); err != nil {
		return err
	}
	_, position := a.Files.ChangedSince(dbfile.Position{})
	if err := a.Servers.StampTerm(ctx, a.termsWith(witness, survey, origin)); err != nil {
		return fmt.Errorf("stamp: %w", err)
	}
	// A stale SB is the cluster's only once it serves. Until then the floor tells it from a better one.
	if witness.HasStaleSB(own) {
		a.warn("stamp SB", a.stampSB(ctx, witness.SBFloor))
	}
	a.warn("drop the marks of the last term", a.Files.DropMarks())
	a.rememberTerm(witness, view, own.Stamp, position)
	return nil
}

// termsWith adds a term to NB's list, for the copies that will return and ask what they alone have.
func (a *Agent) termsWith(witness guard.Witness, survey dbfile.Survey, origin origin) guard.Terms {
	own := survey.Copy.Head
	start := guard.NewTermStart(witness, own.Stamp, a.Clock.Now())
	start.Accepted, start.Replaces = origin.accepted, origin.replaces
	switch last := a.common.Head; {
	case origin.hasShrunk:
		start.From = guard.Stamp{}
		return guard.Terms{start}
	case a.leading() == nil:
	case own.Lineages.NB != last.Lineages.NB:
		// A client has restored the database under the master.
		start.Replaces = last.Stamp
	case !own.Stamp.Below(last.Stamp):
		// A master that has never stopped has every write of its stamp.
		start.From = last.Stamp.Next()
	}
	return survey.Terms.With(start)
}

func (a *Agent) rememberTerm(witness guard.Witness, before pacemaker.View, own guard.Stamp, position dbfile.Position) {
	now, last := a.Clock.Now(), before.Election().Witness
	leading := &Leading{Since: now, Stamped: now, Floor: witness.Floor, Position: position, Unknown: true}
	// A witness from a restored CIB knows nothing of the later term that this copy is from.
	if last != nil && last.Lineages.NB == witness.Lineages.NB && own.Term <= last.Term {
		// A term that ended without a seal may have left replicas behind and not
		// said so, but its own master has missed nothing yet.
		leading.Unknown = !last.IsSealed() || last.Undrained
		if last.Master != a.Node && last.Master == before.LastMaster {
			leading.Followers = map[guard.Node]*Follower{last.Master: {}}
		}
	}
	a.startLeading(leading, guard.Head{Lineages: witness.Lineages, Stamp: witness.Term.First()})
}

// record makes the witness describe the running master, or says what stands in
// the way. It returns the view as it is afterwards, with reports.
func (a *Agent) record(ctx context.Context, view pacemaker.View, head guard.Head) (pacemaker.View, *guard.Reason, error) {
	recorded := a.isRecorded(view, head)
	own, err := a.mastersReport(ctx, head, recorded && a.leading() != nil)
	if err != nil {
		return view, nil, err
	}
	view = a.withReports(ctx, view, own)
	// A node that has returned may keep a later witness, and would go by that at the next election.
	recorded = recorded && view.Election().Witness == view.Witness
	switch obstacle := a.election(view).MayAdopt(a.Node); {
	case obstacle != nil:
		return view, obstacle, nil
	case !recorded && !view.Quorate:
		return view, &guard.Reason{Code: guard.BadWitness, Message: "the witness cannot be written without quorum"}, nil
	case !recorded:
		view, err = a.adopt(ctx, view)
		return view, nil, err
	case a.leading() == nil:
		_, position := a.Files.ChangedSince(dbfile.Position{})
		a.resumeLeading(position)
	}
	a.common.Head, a.common.Synced = head, true
	if view.LastMaster != a.Node && view.Quorate {
		err = a.Pacemaker.SetLastMaster(ctx, a.Node)
	}
	return view, nil, err
}

// isRecorded reports whether the witness and the stamp describe the running
// master. A restored CIB, a client that overwrote the stamp, "ovsdb-client
// restore" and a promotion by the shell agent each leave them at odds.
func (a *Agent) isRecorded(view pacemaker.View, head guard.Head) bool {
	witness, leading := view.Witness, a.leading()
	return witness.Guards(a.Node, head) && head.Stamp.HasRoom() && !head.Stamp.Below(witness.Floor) &&
		(leading == nil || !head.Stamp.Below(a.common.Head.Stamp) && !witness.Floor.Below(leading.Floor))
}

// mastersReport spares a known master the survey, whose counts would age by the second.
func (a *Agent) mastersReport(ctx context.Context, head guard.Head, known bool) (guard.Report, error) {
	if published, found := a.Pacemaker.Reports(ctx, []guard.Node{a.Node})[a.Node]; found && known {
		was := published
		published.Head, published.Health, published.Lost = head, a.health(), a.Losses.Open(ctx)
		hasNews := was.Differs(published.Health) || len(was.Lost) != len(published.Lost)
		if hasNews || a.isDue(was.Time, guard.ReportInterval-masterAudit) {
			a.warn("publish the report", a.Pacemaker.SetReport(ctx, a.Node, &published))
		}
		return published, nil
	}
	survey, err := a.Files.Survey(ctx)
	own := guard.Report{
		Copy:    survey.Copy,
		Serves:  true,
		Synced:  true,
		Health:  a.health(),
		Witness: a.Files.Witness(),
		Lost:    a.Losses.Open(ctx),
	}
	if err == nil {
		a.warn("publish the report", a.Pacemaker.SetReport(ctx, a.Node, &own))
	}
	return own, err
}

// adopt begins a term on servers that are already serving.
func (a *Agent) adopt(ctx context.Context, before pacemaker.View) (pacemaker.View, error) {
	own := before.Reports[a.Node]
	const message = "recording the running master (lineage %v, stamp %v, %v) in the witness"
	a.Log.Record(events.Promotion, evidenceIn(before), message, own.Lineages.NB, own.Stamp, own.Counts)
	if err := a.beginTerm(ctx, before, origin{}); err != nil {
		return before, err
	}
	a.leading().Unknown, a.leading().Followers = true, nil
	view, err := a.Pacemaker.View(ctx)
	view.Reports = before.Reports
	if err == nil && !view.Witness.Names(a.Node, a.common.Head) {
		err = fmt.Errorf("the witness does not show term %d, which was just written", a.common.Head.Stamp.Term)
	}
	return view, err
}
