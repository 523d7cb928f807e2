package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

const (
	// shippingLag is how far one node's last shipped write may trail another's.
	shippingLag = 5 * time.Second
	// staleAfter is how long before the others a node must have stopped shipping not to be looked at.
	staleAfter = 10 * time.Minute
)

// endOfTime stands for the latest moment, whatever this host's clock says.
var endOfTime = time.Unix(1<<37, 0)

// Moment is a cluster's state at one time, in files.
type Moment struct {
	Cluster guard.Lineage `json:"cluster"`
	Node    string        `json:"node"`
	// Time is that of NB's last write.
	Time   time.Time    `json:"time"`
	Counts guard.Counts `json:"counts"`
	// Gap is set if the wanted time lies in one.
	Gap    *history.Gap `json:"gap"`
	Faults []Fault      `json:"faults"`
	// Unencrypted counts, for each node, the segments that were read and needed no key. It is empty unless a key was given.
	Unencrypted map[string]int `json:"unencrypted"`
	// Paths are the files. SB's is "" if no node has shipped it.
	Paths ovn.Pair[string] `json:"-"`
}

// LossError says that the latest moment lacks what a loss has taken.
type LossError struct{ history.Loss }

func (e LossError) Error() string {
	return fmt.Sprintf("the latest moment follows a %s at %s, which deleted %s", e.Kind, e.Time.Local().Format(history.ExactTime), e.Deleted())
}

// SpoiledError says that no node's objects are sound up to the wanted time.
type SpoiledError struct {
	Fault
	LastGood time.Time
}

func (e SpoiledError) Error() string {
	return fmt.Sprintf("%v; no node's copy is sound after %s", &e.Fault, e.LastGood.Local().Format(history.ExactTime))
}

// candidate is what one node had of NB at the wanted time.
type candidate struct {
	span
	history.Last
	gap *history.Gap
}

// Fetch writes NB and SB as they were into a directory, under their usual names. It uses another for what it downloads.
func (b Backup) Fetch(ctx context.Context, dir, scratch string, r Request) (Moment, error) {
	cluster, err := b.clusterFor(ctx, r)
	if err != nil {
		return Moment{}, err
	}
	return b.downloadInto(scratch).moment(ctx, dir, cluster, r)
}

func (d *download) moment(ctx context.Context, dir string, cluster Cluster, r Request) (m Moment, err error) {
	defer func() { m.Faults, m.Unencrypted = d.faults, d.unencrypted }()
	best, err := d.best(ctx, cluster, r.At)
	if err == nil && r.At.IsZero() {
		err = d.checkForLoss(ctx, best, cluster)
	}
	if err != nil {
		return m, err
	}
	m = Moment{Cluster: cluster.ID, Node: best.node(), Time: best.Time, Gap: best.gap}
	m.Paths[ovn.NB] = filepath.Join(dir, best.nb.FileName())
	if m.Counts, err = d.write(ctx, best.source, ovn.NB, best.Time, m.Paths[ovn.NB]); err != nil {
		return m, err
	}
	// SB need only be near NB, since northd mends the rest. So any node's serves.
	at := cmp.Or(r.At, endOfTime)
	if best.isOver && !at.Before(best.to) {
		at = best.Time
	}
	spans := slices.DeleteFunc(slices.Clone(cluster.spans), func(s span) bool { return s.source == best.source || best.Time.Sub(s.to) > staleAfter })
	for _, mustBeSound := range []bool{true, false} {
		for _, s := range append([]span{best.span}, spans...) {
			logs, err := d.sourceOf(s.source, ovn.SB)(ctx, at, at)
			if errors.Is(err, journal.ErrNothing) {
				continue
			} else if err != nil {
				return m, err
			} else if logs.Close(); mustBeSound && !d.lost(s.source, ovn.SB).IsZero() {
				continue
			}
			path := filepath.Join(dir, best.nb.Other().FileName())
			counts, err := d.write(ctx, s.source, ovn.SB, at, path)
			if err == nil {
				m.Paths[ovn.SB], m.Counts.Datapaths, m.Counts.Bindings = path, counts.Datapaths, counts.Bindings
			}
			if !errors.Is(err, history.ErrTooEarly) {
				return m, err
			}
		}
	}
	return m, nil
}

// best holds the election that the nodes would hold.
func (d *download) best(ctx context.Context, cluster Cluster, at time.Time) (best candidate, err error) {
	wanted := cmp.Or(at, cluster.To)
	reach := func(s span) time.Time { return earlier(s.to, wanted) }
	spans := slices.DeleteFunc(slices.Clone(cluster.spans), func(s span) bool { return !at.IsZero() && s.from.After(at) })
	slices.SortFunc(spans, func(a, b span) int { return reach(b).Compare(reach(a)) })
	// A copy is judged by itself and not by its size, since the wanted moment may follow a deletion.
	election := guard.Election{Reports: map[guard.Node]guard.Report{}, Policy: guard.Policy{Disabled: []guard.Code{guard.Empty, guard.Inconsistent, guard.Shrunk}}}
	var candidates []candidate
	var latest, lost time.Time
	for _, s := range spans {
		if latest.Sub(reach(s)) > staleAfter {
			break
		}
		c, found, err := d.candidateOf(ctx, s, at)
		if err != nil {
			return best, err
		}
		if lost = later(lost, d.lost(s.source, ovn.NB)); found {
			name, head := fmt.Sprint(len(candidates)), guard.Head{Lineages: guard.Lineages{NB: s.lineage}, Stamp: c.Stamp}
			election.Reports[guard.Node(name)] = guard.Report{Copy: guard.Copy{Head: head, Counts: c.Counts, Changed: c.Written, Digest: guard.Digest(name)}}
			candidates, latest = append(candidates, c), later(latest, c.Written)
		}
	}
	if len(candidates) == 0 && len(d.faults) > 0 {
		return best, fmt.Errorf("no node's copy can be read: %w", &d.faults[0])
	} else if len(candidates) == 0 {
		return best, errors.New("no node has shipped that time; see: ovndb-ocf backup list")
	}
	verdicts, isEligible := election.Decide(), false
	for i, c := range candidates {
		eligible := verdicts[guard.Node(fmt.Sprint(i))].Outcome == guard.Promote
		if eligible && !isEligible || eligible == isEligible && c.Written.After(best.Written) {
			best, isEligible = c, eligible
		}
	}
	// A node that is sound may have stopped shipping long before the one whose objects are spoiled.
	isSound := slices.ContainsFunc(candidates, func(c candidate) bool {
		return d.lost(c.source, ovn.NB).IsZero() && !c.to.Before(earlier(lost, cmp.Or(at, lost)).Add(-shippingLag))
	})
	if !lost.IsZero() && !isSound && (at.IsZero() || d.soundUntil(best).Before(at)) {
		return best, SpoiledError{d.faults[0], best.Time}
	}
	return best, nil
}

// soundUntil returns the time of the last segment that could be read of a candidate's NB.
func (d *download) soundUntil(c candidate) (until time.Time) {
	for _, g := range d.journalOf(c.source, ovn.NB).Generations() {
		if end := journal.End(g.Segments()).Time; end.After(until) && !g.Began.After(c.Time) {
			until = end
		}
	}
	return until
}

func (d *download) candidateOf(ctx context.Context, s span, at time.Time) (c candidate, found bool, err error) {
	since, until := cmp.Or(at, endOfTime), cmp.Or(at, endOfTime)
	if c.span = s; s.isOver && !until.Before(s.to) {
		until, since = s.to, s.notes[len(s.notes)-1].Time
	}
	// A node that is cut off goes on compacting, so its last write may be some generations back.
	for _, g := range slices.Backward(s.generations[ovn.NB]) {
		if g.Began.After(since) {
			continue
		}
		if found, err = d.read(ctx, &c, since, until, at); err != nil || !found || !c.Written.IsZero() {
			return c, found, err
		}
		since = g.Began.Add(-time.Millisecond)
	}
	c.Written = s.from
	return c, found, nil
}

func (d *download) read(ctx context.Context, c *candidate, since, until, at time.Time) (found bool, err error) {
	h, err := history.Open(ctx, d.sourceOf(c.source, ovn.NB), since, until)
	if errors.Is(err, journal.ErrNothing) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer h.Close()
	if h.Damage != nil {
		d.faults = append(d.faults, Fault{segmentsDir + c.name, "NB is damaged " + h.Damage.Error()})
	}
	if c.Last, found = h.Latest(c.lineage, at); found && !at.IsZero() {
		choice, _ := h.Choose(at) // it has a record as old
		c.gap = choice.Gap
	}
	return found, nil
}

// checkForLoss looks at the last hours, and at all that is noted if nothing is left.
func (d *download) checkForLoss(ctx context.Context, c candidate, cluster Cluster) error {
	if len(cluster.Losses) > 0 && c.Counts.NBIsEmpty() {
		return LossError{cluster.Losses[len(cluster.Losses)-1]}
	}
	h, err := history.Open(ctx, d.sourceOf(c.source, ovn.NB), c.Time.Add(-history.LossSpan), c.Time)
	if err != nil {
		return err
	}
	defer h.Close()
	h.Narrow(c.Time.Add(-history.LossSpan), c.Time)
	if loss, found := h.Unhealed(); found && !loss.IsNewFile && h.Lineage == c.lineage {
		return LossError{loss}
	}
	return nil
}

func (d *download) write(ctx context.Context, s *source, side ovn.DB, at time.Time, path string) (guard.Counts, error) {
	defer debug.FreeOSMemory()
	h, err := history.Open(ctx, d.sourceOf(s, side), at, at)
	if err != nil {
		return guard.Counts{}, err
	}
	defer h.Close()
	choice, err := h.Choose(at)
	if err != nil {
		return guard.Counts{}, err
	}
	state, err := h.Write(ctx, choice, path)
	if err != nil {
		return guard.Counts{}, fmt.Errorf("%v of %s: %w", side.In(s.nb.IsInterconnect()), s.node(), err)
	}
	return ovn.CountsIn(state.Database), nil
}
