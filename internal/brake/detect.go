package brake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/filewatch"
	"github.com/ovndb-ocf/ovndb-ocf/internal/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

// tripPatience is how long a node that cannot write goes on trying to hold. It may be promoted meanwhile.
const tripPatience = time.Minute

// detector follows NB's file, which has each transaction as soon as northd can.
type detector struct {
	*running
	bindings bindings
	walker   history.Walker
	file     *dbfile.Live
	// seen is the date of the last record, and isLive says that records are news.
	seen   time.Time
	isLive bool
	tally  tally
	// trip is a hold that SB does not have yet.
	trip *Hold
}

// detect runs while the brake is on.
func (r *running) detect(ctx context.Context) error {
	d := &detector{running: r}
	d.walker = history.Walker{Keep: keep, Track: true, Visit: d.visit}
	changes, knowsBindings := filewatch.New(), make(chan struct{})
	defer changes.Close()
	defer func() { d.file.Close() }()
	ready := sync.OnceFunc(func() { close(knowsBindings) })
	defer r.start(ctx, func(ctx context.Context) error {
		return r.monitor(ctx, "Port_Binding", bindingColumns, func(rows map[string]ovsdb.RowUpdate, isAll bool) {
			d.bindings.update(rows, isAll)
			ready()
		})
	})()
	if err := d.read(ctx); err != nil {
		return err
	}
	select {
	case <-knowsBindings:
	case <-ctx.Done():
	}
	unlock, err := statefile.Lock(ctx, r.journal.File(armedLock))
	if err != nil {
		return err
	}
	defer unlock()
	for d.isLive = true; ; {
		changes.OnReplace(r.journal.Path())
		changes.OnWrite(r.journal.Path())
		if err := d.read(ctx); err != nil {
			return err
		}
		timeout := time.Minute
		if d.tryToHold(ctx); d.trip != nil {
			timeout = 4 * quickRetry
		}
		// Under a busy writer, the pause has one round take several transactions.
		if err := cmp.Or(process.Sleep(ctx, quickRetry/10), changes.Wait(ctx, timeout)); err != nil {
			return err
		}
	}
}

// read takes the rest of the file, and then any that has taken its place.
func (d *detector) read(ctx context.Context) error {
	path := d.journal.Path()
	if d.file != nil {
		isCurrent, size := d.file.IsAt(path), d.file.Size()
		if size >= d.walker.Contents.Intact && d.walker.Advance(size) == nil && isCurrent {
			return nil
		}
		d.tryToHold(ctx)
	}
	next, err := dbfile.OpenLive(path)
	if err != nil {
		return err
	}
	d.file.Close()
	d.file = next
	defer debug.FreeOSMemory()
	if err := d.walker.Read(ctx, history.Log{ReaderAt: next, Size: next.Size(), Began: d.seen, Inherited: next.Size()}); err != nil {
		return err
	} else if damage := d.walker.Contents.Damage; damage != nil {
		return fmt.Errorf("NB's file is damaged %w", damage)
	}
	return nil
}

func (d *detector) visit(nb *ovsdb.Database, entry history.Entry) {
	d.seen = entry.Date
	state := d.state.Load()
	if state.Hold != nil || !d.tally.first.After(state.Released) {
		d.tally = tally{}
	}
	// What an operator restores is no loss.
	if !d.isLive || entry.IsNewFile || entry.IsResync || !entry.Date.After(state.Released) || strings.HasPrefix(entry.Comment, "ovndb-ocf:") {
		return
	}
	h, bound := harmOf(nb, entry.Changes), 0
	h.ports, bound = d.bindings.among(h.ports)
	if d.tally.add(entry.Date, h, bound); len(h.ports) > 0 && d.tally.trips(state.Ports, bound, &d.bindings) {
		d.trip = &Hold{Since: d.tally.first.UTC(), Ports: len(d.tally.ports), Node: d.Node}
	}
}

// tryToHold writes the hold, unless another node has, or an operator has released it already.
func (d *detector) tryToHold(ctx context.Context) {
	state := d.state.Load()
	if d.trip == nil || state.Hold != nil || !d.trip.Since.After(state.Released) || time.Since(d.tally.last) > tripPatience {
		d.trip = nil
		return
	}
	where := whereKeyIs(settingKey, state.settingText)
	operations := []ovsdb.Operation{ovsdb.AddKey(global, where, column, HoldKey, versioned.Encode(*d.trip)), ovsdb.Comment("ovndb-ocf: hold")}
	if _, err := versioned.Decode[Hold](state.holdText); state.holdText != "" && !errors.Is(err, versioned.ErrNewer) {
		operations = slices.Insert(operations, 0, ovsdb.RemoveKey(global, where, column, HoldKey, state.holdText))
	}
	if results, err := d.transact(ctx, operations...); err == nil && results[0].Count == 1 {
		d.trip = nil
	}
}
