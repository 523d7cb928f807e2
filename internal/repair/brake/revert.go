package brake

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

const (
	monitorTable = "Service_Monitor"
	// evidencePatience allows for a node whose NB gets the loss later than its SB gets the hold.
	evidencePatience = 2 * time.Second
	// mostRounds bounds the tries, of which the second finds what northd had sent before it lost its lock.
	mostRounds = 4
	mostNamed  = 5
	// revertPatience is how long a revert is tried before the hold says that it has failed.
	revertPatience = 15 * time.Second
)

// reverter puts SB back for one hold.
type reverter struct {
	*running
	hold     Hold
	holdText string
	evidence evidence
	// isComplete says that the answers have all that northd has done since the loss began.
	isComplete bool
	answers    []answer
	// isAnswered has the steps whose answers are known, and isToLoss those answers.
	isAnswered, isToLoss map[int]bool
	sb                   *ovsdb.Database
	rows                 int
}

// revertOrGiveUp asks the server which ports are cut off, once SB's log has proved to be of no use.
func (r *running) revertOrGiveUp(ctx context.Context) error {
	began := time.Now()
	err := r.revert(ctx)
	state := r.state.Load()
	if err == nil || state.Hold == nil || state.Hold.IsSettled() {
		return err
	}
	if id := fmt.Sprint(state.Hold.First, state.Hold.Since); r.failing != id {
		r.failing, r.failingSince = id, time.Now()
	}
	if time.Since(r.failingSince) < revertPatience {
		return err
	}
	v := &reverter{running: r, hold: *state.Hold, holdText: state.holdText}
	v.evidence, _ = r.evidenceFor(v.hold) // without it, no port is named
	if v.sb, err = daemon.Inquire(ctx, r.Socket(), dumpBindings); err != nil {
		return err
	}
	return v.settle(ctx, false, began)
}

func dumpBindings(sb *ovsdb.Conn, ctx context.Context) (*ovsdb.Database, error) { //nolint:revive // it has the form of a method
	return sb.DumpOf(ctx, ovn.SB.Name(), func(table, column string) bool { return table == bindingTable && column == "logical_port" })
}

// revert takes back northd's answers to the loss, and then says in the hold what has come of that. From then on,
// the state that it has left is the one to keep, which any node finds in its own log.
func (r *running) revert(ctx context.Context) error {
	defer debug.FreeOSMemory()
	state, began := r.state.Load(), time.Now()
	if state.Hold == nil {
		return nil
	}
	v := &reverter{running: r, hold: *state.Hold, holdText: state.holdText, isAnswered: map[int]bool{}, isToLoss: map[int]bool{}}
	log, err := v.open(ctx)
	if err != nil {
		return err
	}
	defer log.tailer.Close()
	for round := 1; ; round++ {
		if err := log.tailer.Advance(); err != nil {
			return err
		}
		plan := v.plan()
		switch isDone := len(plan.Changes) == 0; {
		case isDone && round == 1 && v.hold.IsSettled():
			return nil
		case isDone && round > 1 || round > mostRounds:
			return v.settle(ctx, isDone, began)
		}
		if err := v.apply(ctx, plan); err != nil {
			return fmt.Errorf("put SB back: %w", err)
		}
		// The half beside NB may yet tell of the loss's next transaction.
		if err := process.Sleep(ctx, 2*quickRetry); err != nil {
			return err
		}
	}
}

func (v *reverter) awaitEvidence(ctx context.Context) (found bool) {
	for began := time.Now(); ; {
		v.evidence, found = v.evidenceFor(v.hold)
		if found || time.Since(began) > evidencePatience || process.Sleep(ctx, quickRetry/10) != nil {
			return found
		}
	}
}

func (v *reverter) plan() merge.Result {
	if v.hold.IsSettled() {
		return evidence{}.reversal(v.sb, v.answers)
	}
	if latest, isFound := v.evidenceFor(v.hold); isFound {
		v.evidence = latest
	}
	traces := tracesOf(wordsOfSteps(v.evidence.Steps), v.sb, v.answers)
	for i, s := range v.evidence.Steps {
		// What an earlier round has put back no longer shows.
		if at, isFound := traces.answerTo(s); isFound && !v.isAnswered[i] {
			v.isAnswered[i], v.isToLoss[at] = true, true
			for _, sequel := range traces.sequels(s, at) {
				v.isToLoss[sequel] = true
			}
		}
	}
	var chosen []answer
	for _, at := range slices.Sorted(maps.Keys(v.isToLoss)) {
		chosen = append(chosen, v.answers[at])
	}
	return v.evidence.reversal(v.sb, chosen)
}

// apply gives a health check its status in a transaction of its own. Octavia has taken the member for dead, and heeds only an update.
func (v *reverter) apply(ctx context.Context, plan merge.Result) error {
	var statuses []ovsdb.Operation
	for i, c := range plan.Changes {
		if status := c.Row.Column("status"); c.Table == monitorTable && c.Kind == merge.Insert && status != nil {
			plan.Changes[i].Row = c.Row.With(status, "")
			old := ovsdb.Columns{"status": c.Row.Get("status").Text()}
			statuses = append(statuses, ovsdb.Update(monitorTable, ovsdb.Is(c.ID.String()), old))
		}
	}
	v.rows += len(plan.Changes)
	v.hold.Rounds++
	if err := v.write(ctx, slices.Collect(plan.Operations())); err != nil || len(statuses) == 0 {
		return err
	}
	_, err := v.transact(ctx, statuses...)
	return err
}

// write changes the hold together with some rows, by which any node tells this from northd's work.
func (v *reverter) write(ctx context.Context, operations []ovsdb.Operation) error {
	where, text := whereKeyIs(HoldKey, v.holdText), versioned.Encode(v.hold)
	first := []ovsdb.Operation{
		ovsdb.Require(global, where, true),
		ovsdb.SetKey(global, where, column, HoldKey, text),
		ovsdb.Comment("ovndb-ocf: revert"),
	}
	_, err := v.transact(ctx, append(first, operations...)...)
	v.holdText = text
	return err
}

// settle says "reverted" only of bindings and flows that it has seen in SB.
func (v *reverter) settle(ctx context.Context, isDone bool, began time.Time) error {
	if !v.hold.IsSettled() {
		cutOff := cutOffIn(v.sb, v.evidence.Ports)
		v.hold.CutOff, v.hold.CutOffPorts = len(cutOff), cutOff[:min(len(cutOff), mostNamed)]
		v.hold.Ports = max(v.hold.Ports, len(v.evidence.Ports))
		traces := tracesOf(wordsOfSteps(v.evidence.Steps), v.sb, v.answers)
		v.hold.Reverted = isDone && v.isComplete && len(cutOff) == 0 && !slices.ContainsFunc(v.evidence.Steps, traces.lacksMost)
		v.hold.Failed = !v.hold.Reverted
		if err := v.write(ctx, nil); err != nil {
			return fmt.Errorf("put SB back: %w", err)
		}
	}
	v.Log.Record(events.Hold, v.hold, "the brake holds northd, because a loss in NB from %s on reaches %d bound ports, "+
		"and put %d rows of SB back in %d ms; %s; run ovndb-ocf undo, or ovndb-ocf brake release",
		v.hold.Since.Format(time.RFC3339), v.hold.Ports, v.rows, time.Since(began).Milliseconds(), v.hold.Outcome())
	return nil
}

// cutOffIn returns those of some ports that have no binding, or whose datapath has no flows.
func cutOffIn(sb *ovsdb.Database, ports []string) []string {
	hasFlows, isSeen := map[ovsdb.Datum]bool{}, map[ovsdb.Datum]bool{}
	for _, flow := range sb.Rows(flowTable) {
		if holder := flow.Get("logical_datapath") + flow.Get("logical_dp_group"); !isSeen[holder] {
			isSeen[holder] = true
			for datapath := range groupsIn(sb).datapathsOf(flow).Elements() {
				hasFlows[datapath] = true
			}
		}
	}
	works := map[string]bool{}
	for _, binding := range sb.Rows(bindingTable) {
		works[binding.Get("logical_port").Text()] = hasFlows[binding.Get("datapath")]
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(ports)), func(port string) bool { return works[port] })
}
