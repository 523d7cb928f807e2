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
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
)

// Moment is a cluster's state at one time, in files.
type Moment struct {
	Lineage guard.Lineage `json:"cluster"`
	Node    string        `json:"node"`
	// Time is that of NB's last write.
	Time   time.Time    `json:"time"`
	Counts guard.Counts `json:"counts"`
	// Gap is set if the wanted time lies in one.
	Gap *history.Gap `json:"gap"`
	// Candidates is set if the clock went back over it.
	Candidates []history.Candidate `json:"-"`
	Faults     []Fault             `json:"faults"`
	// Unencrypted counts, for each node, the segments that were read and needed no key. It is empty unless a key was given.
	Unencrypted map[string]int `json:"unencrypted"`
	// Paths are the files. SB's is "" if no node has shipped it.
	Paths ovn.Pair[string] `json:"-"`
}

// SpoiledError says that no node's objects are sound up to the wanted time.
type SpoiledError struct {
	Fault
	LastGood time.Time
}

func (e SpoiledError) Error() string {
	return fmt.Sprintf("%v; no node's copy is sound after %s", &e.Fault, e.LastGood.Local().Format(history.ExactTime))
}

// Fetch writes NB and SB as they were into a directory, under their usual names. It uses another for what it downloads.
func (b Backup) Fetch(ctx context.Context, dir, scratch string, r Request) (Moment, error) {
	cloud, err := b.cloudFor(ctx, r)
	if err != nil {
		return Moment{}, err
	}
	return b.downloadInto(scratch).moment(ctx, dir, cloud, r)
}

func (d *download) moment(ctx context.Context, dir string, cloud Cloud, r Request) (m Moment, err error) {
	defer func() { m.Faults, m.Unencrypted = d.faults, d.unencrypted }()
	best, err := d.best(ctx, cloud, cmp.Or(r.At, history.EndOfTime))
	if err == nil && r.At.IsZero() {
		err = d.checkForLoss(ctx, best, cloud.Losses)
	}
	if err != nil {
		return m, err
	}
	m = Moment{Lineage: cloud.ID, Node: best.node(), Time: best.Time, Gap: best.gap, Candidates: best.candidates}
	m.Paths[ovn.NB] = filepath.Join(dir, best.nb.FileName())
	m.Counts, err = d.write(ctx, best.nodeJournals, ovn.NB, best.at, m.Paths[ovn.NB])
	if err != nil {
		return m, err
	}
	// SB need only be near NB, since northd mends the rest. So any node's serves.
	at := best.at
	spans := slices.DeleteFunc(slices.Clone(cloud.spans), func(s span) bool {
		return s.nodeJournals == best.nodeJournals || earlier(best.to, at).Sub(s.to) > staleAfter
	})
	spans, err = d.orderForSB(ctx, append([]span{best.span}, spans...), at)
	if err != nil {
		return m, err
	}
	for _, mustBeSound := range []bool{true, false} {
		for _, s := range spans {
			logs, err := d.openerOf(s.nodeJournals, ovn.SB)(ctx, at, at)
			if errors.Is(err, journal.ErrNothing) {
				continue
			} else if err != nil {
				return m, err
			}
			logs.Close()
			if mustBeSound && !d.lost(s.nodeJournals, ovn.SB).IsZero() {
				continue
			}
			path := filepath.Join(dir, best.nb.Other().FileName())
			counts, err := d.write(ctx, s.nodeJournals, ovn.SB, at, path)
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

func (d *download) write(ctx context.Context, s *nodeJournals, side ovn.DB, at time.Time, path string) (guard.Counts, error) {
	defer debug.FreeOSMemory()
	h, err := history.Open(ctx, d.openerOf(s, side), at, at)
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
