package journal

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// State is the end of one of NB's generations, or the moment before that was emptied. A time would not name
// it, since the dates in a file that has healed a lost one overlap with that one's.
type State struct {
	*guard.Saved
	generation Generation
	wipe       *history.Loss
}

// LastWithNetworks returns the best state in NB's journal that has networks. Its Saved is nil if there is none.
// It compares the last two generations that have one, since the very last may be a snapshot that has healed a lost file.
func (j Journal) LastWithNetworks(ctx context.Context) (best State) {
	defer debug.FreeOSMemory()
	compared := 0
	for _, g := range slices.Backward(j.Generations()) {
		state, found := j.lastWithNetworksIn(ctx, g)
		if !found {
			continue
		}
		if state.IsBetterThan(best.Saved) {
			best = state
		}
		compared++
		if compared == 2 {
			break
		}
	}
	return best
}

// lastWithNetworksIn finds nothing in a generation that cannot be read.
func (j Journal) lastWithNetworksIn(ctx context.Context, g Generation) (state State, found bool) {
	r := j.OpenSound(g)
	defer r.Close()
	log, err := history.Read(ctx, r, r.Size())
	if err != nil || log.Database == nil {
		return state, false
	}
	var until time.Time
	loss, isMissing := log.Unhealed()
	if isMissing && ovn.CountsIn(log.Database).NBIsEmpty() {
		state.wipe, until = &loss, loss.Whole
	}
	lineage := log.LineageAt(until)
	last, found := log.Latest(lineage, until)
	if state.wipe != nil {
		// The wipe may have the same date as the record before it.
		last.Counts, lineage = loss.Before, cmp.Or(lineage, log.LineageAt(until.Add(-time.Millisecond)))
	}
	state.generation = g
	state.Saved = &guard.Saved{
		Kind: guard.InJournal, Restore: []string{"restore"},
		Lineage: lineage, Stamp: last.Stamp, Time: cmp.Or(last.Written, last.Time), Counts: last.Counts,
	}
	return state, found && !last.Counts.NBIsEmpty()
}

// WritePair writes a state into a directory, with the SB that went with it. SB's path is "" if its journal has no such rows.
func (j Journal) WritePair(ctx context.Context, state State, sb Journal, dir string) (paths ovn.Pair[string], err error) {
	paths[ovn.NB] = filepath.Join(dir, j.DB.FileName())
	if err := j.write(ctx, state.generation, paths[ovn.NB]); err != nil {
		return paths, err
	}
	seen := state.generation.lastSeen()
	if state.wipe != nil {
		seen = state.wipe.Time
	}
	generations := sb.Generations()
	if len(generations) == 0 {
		return paths, nil
	}
	// A generation is named for the time at which the recorder took it up.
	paired := generations[0]
	for _, g := range generations {
		if g.Name <= seen.UTC().Format(nameFormat) {
			paired = g
		}
	}
	path := filepath.Join(dir, sb.DB.FileName())
	err = sb.write(ctx, paired, path)
	if errors.Is(err, history.ErrNoRows) {
		return paths, nil
	}
	paths[ovn.SB] = path
	return paths, err
}

// write writes the end of a generation or, if that has no networks, the moment before they went.
func (j Journal) write(ctx context.Context, g Generation, path string) error {
	r := j.OpenSound(g)
	defer r.Close()
	log, err := history.Read(ctx, r, r.Size())
	if err != nil {
		return err
	} else if log.Database == nil {
		return history.ErrNoRows
	}
	choice := log.ChooseLast()
	counts := ovn.CountsIn(log.Database)
	if _, isMissing := log.Unhealed(); isMissing && counts.NBIsEmpty() && counts.Datapaths == 0 {
		choice, err = log.Choose(time.Time{})
	}
	if err == nil {
		_, err = log.Write(ctx, choice, path)
	}
	return err
}
