package brake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// writeTimeout keeps a server without quorum from stopping the watch for losses.
const writeTimeout = 5 * time.Second

// Detector is the half of the brake beside NB. Whoever follows NB's file shows it each transaction, and then has it Act.
type Detector struct {
	*running
	finder   *loss.Finder
	bindings bindings
	marks    marks
	news     chan struct{}
	stop     func()

	// seen is the state that the tallies began under.
	seen State
	// beyond has what Neutron's API cannot have done, and singles the ports that were deleted one by one.
	beyond, singles tally
	ordinary        ordinary
	// trip is a hold that SB does not have yet, and hasTripped says that this node has just written one.
	trip       *Hold
	hasTripped bool
	// hasEvidence says that there may be some on disk, and isSaved that this is up to date.
	hasEvidence, isSaved bool
	relayed              ovsdb.Datum
	disarm               func()
}

// Detect starts to follow SB, for the NB of a journal. Close follows it.
func (b Brake) Detect(ctx context.Context, nb journal.Journal, finder *loss.Finder) *Detector {
	d := &Detector{running: b.newRunning(nb), finder: finder, hasEvidence: true, news: make(chan struct{}, 1)}
	d.marks.note(nb.Paths()[ovn.SB])
	stops := []func(){
		d.start(ctx, func(ctx context.Context) error { return d.followState(ctx, d.Tell) }),
		d.start(ctx, func(ctx context.Context) error {
			return d.marks.follow(ctx, func() string { return nb.Paths()[ovn.SB] })
		}),
		d.start(ctx, func(ctx context.Context) error {
			return d.monitor(ctx, bindingTable, bindingColumns, func(rows map[string]ovsdb.RowUpdate, isAll bool) {
				if isWipe := d.bindings.update(rows, isAll); isAll || isWipe {
					d.Tell()
				}
			})
		}),
	}
	d.stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	return d
}

// Close leaves a hold as it is.
func (d *Detector) Close() {
	d.stop()
	if d.disarm != nil {
		d.disarm()
	}
}

// News signals that something in SB calls for Act.
func (d *Detector) News() <-chan struct{} { return d.news }

// Tell gives that signal.
func (d *Detector) Tell() {
	select {
	case d.news <- struct{}{}:
	default:
	}
}

// See takes an entry that was not in NB's file before some time. The transaction is the Finder's verdict on it, or nil.
func (d *Detector) See(entry history.Entry, t *loss.Transaction, notBefore time.Time) {
	state := d.heedState()
	if loss.IsUndo(entry) && !entry.IsNewFile && !entry.IsResync {
		d.ordinary.forget(entry.Changes)
	} else if t == nil || !d.count(t, entry.Changes, state, notBefore) {
		d.ordinary.add(entry.Changes, d.beyond.isAlive() || d.singles.isAlive())
	}
	d.isSaved = false
}

// heedState begins afresh once a hold has ended, or the setting has changed.
func (d *Detector) heedState() State {
	state := *d.state.Load()
	if state.Hold == nil && (d.seen.Hold != nil || state.settingText != d.seen.settingText) {
		d.beyond, d.singles, d.relayed = tally{}, tally{}, ""
		d.trip, d.hasTripped = nil, false
	}
	d.seen = state
	return state
}

// count reports whether a transaction is one that the brake would take back.
func (d *Detector) count(t *loss.Transaction, changes []ovsdb.Difference, state State, notBefore time.Time) bool {
	if !state.On || state.Hold != nil && state.Hold.IsSettled() {
		return false
	}
	var names []string
	for _, port := range t.Ports {
		if !state.Default || port.IsNeutrons && t.IsSurelyBeyond {
			names = append(names, port.Name)
		}
	}
	bound, all := d.bindings.among(names)
	own := &d.singles
	if t.IsBeyondAPI {
		own = &d.beyond
	}
	if goesOn := t.IsBeyondAPI && own.isAlive(); len(bound) == 0 && !goesOn {
		return false
	}
	if !own.isAlive() {
		*own = newTally(t, d.marks.before(notBefore), all)
	}
	own.add(t, changes, bound)
	own.heard = d.marks.latest()
	isEnough := len(own.ports) >= state.Ports && (t.IsBeyondAPI || own.isMostOf(all, &d.bindings))
	if isEnough && state.Hold == nil {
		d.tripFor(own)
	}
	return true
}

func (d *Detector) tripFor(own *tally) {
	if d.trip != nil && d.trip.First == own.anchors[0] {
		d.trip.Ports = len(own.ports)
		return
	}
	// The Finder forgets the deletions that new rows have made up for.
	for _, anchor := range own.anchors {
		row, _ := ovsdb.ParseUUID(anchor) // it was made from one
		if found := d.finder.Insist(row); found != nil {
			d.trip = &Hold{Since: own.first.Date.UTC(), Ports: len(own.ports), Node: d.Node, Loss: found.ID, First: own.anchors[0]}
			return
		}
	}
}

// Act does what the transactions so far call for. It returns how soon it must be called again, or 0.
func (d *Detector) Act(ctx context.Context, nb *ovsdb.Database) (again time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	state := d.heedState()
	d.prolongTrip()
	if state.Hold != nil || !d.beyond.isAlive() && !d.singles.isAlive() {
		d.trip, d.hasTripped = nil, false
	}
	if d.isStateKnown.Load() {
		d.keepEvidence(cmp.Or(state.Hold, d.trip))
	}
	if d.trip != nil && !d.hasTripped {
		d.tryToHold(ctx, state)
	}
	if state.Hold != nil {
		d.relayNumber(ctx, nb)
	}
	d.reportWipe(ctx, nb)
	d.arm(ctx, state.On && d.isStateKnown.Load() && d.bindings.areKnown())
	if d.trip != nil && !d.hasTripped {
		return 4 * quickRetry
	}
	return 0
}

// prolongTrip keeps a hold ready for as long as this node's SB has heard nothing since the loss, as while a follower's waits or is cut off.
// It would then be promoted with neither the master's hold nor northd's answer.
func (d *Detector) prolongTrip() {
	if d.trip == nil {
		return
	}
	for _, own := range d.talliesOf(d.trip) {
		if d.marks.latest().isAt(own.heard) {
			own.last = time.Now()
		}
	}
}

// keepEvidence leaves what this node knows of a hold's cause for the half beside SB, which may be another process.
func (d *Detector) keepEvidence(hold *Hold) {
	isNeeded := hold != nil && !hold.IsSettled()
	// A later loss of the same rows must not find it.
	if !isNeeded && d.hasEvidence {
		d.hasEvidence = statefile.Remove(d.evidencePath()) != nil
	}
	if !isNeeded || d.isSaved {
		return
	}
	for _, own := range d.talliesOf(hold) {
		d.isSaved, d.hasEvidence = true, true
		if err := statefile.WriteVolatile(d.evidencePath(), own.evidence(hold.First, d.ordinary)); err != nil {
			d.Log.Warnf("the brake cannot keep what it needs to put SB back: %v", err)
		}
	}
}

// talliesOf returns those that have counted a hold's first loss.
func (d *Detector) talliesOf(hold *Hold) []*tally {
	isOfAnother := func(own *tally) bool { return !slices.Contains(own.anchors, hold.First) }
	return slices.DeleteFunc([]*tally{&d.beyond, &d.singles}, isOfAnother)
}

// tryToHold writes the hold, unless another node has. A follower tries in vain for as long as the tally is alive,
// since it may be promoted before its SB has the master's hold.
func (d *Detector) tryToHold(ctx context.Context, state State) {
	where := ovsdb.Where{}
	if state.settingText != "" {
		where = whereKeyIs(settingKey, state.settingText)
	}
	if state.Default && d.cannotRevert(ctx) {
		d.trip = nil
		return
	}
	hold := ovsdb.AddKey(global, where, column, HoldKey, versioned.Encode(*d.trip))
	operations := []ovsdb.Operation{hold, ovsdb.Comment("ovndb-ocf: hold")}
	if _, err := versioned.Decode[Hold](state.holdText); state.holdText != "" && !errors.Is(err, versioned.ErrNewer) {
		operations = slices.Insert(operations, 0, ovsdb.RemoveKey(global, where, column, HoldKey, state.holdText))
	}
	results, err := d.transact(ctx, operations...)
	d.hasTripped = err == nil && results[0].Count == 1
}

// cannotRevert is true of a master with OVS before 2.13.
func (d *Detector) cannotRevert(ctx context.Context) bool {
	isOld, _ := daemon.Inquire(ctx, d.Socket(), func(sb *ovsdb.Conn, ctx context.Context) (bool, error) {
		if isWritable, err := sb.IsWritable(ctx, ovn.SB.Name(), "Connection"); !isWritable {
			return false, err
		}
		takes, err := sb.TakesUUIDs(ctx, ovn.SB.Name(), "Address_Set")
		return !takes && err == nil, err
	})
	return isOld
}

// relayNumber does the one job of northd's that cannot wait. Neutron takes every agent for dead whose nb_cfg stays behind NB's.
func (d *Detector) relayNumber(ctx context.Context, nb *ovsdb.Database) {
	for _, row := range nb.Rows(ovn.NB.Global()) {
		number := row.Get("nb_cfg")
		if number == d.relayed {
			continue
		}
		isBehind := ovsdb.Where{{"nb_cfg", "<", number.Int()}}
		if _, err := d.transact(ctx, ovsdb.Update(global, isBehind, ovsdb.Columns{"nb_cfg": number.Int()})); err == nil {
			d.relayed = number
		}
	}
}

// reportWipe logs that most bindings have gone from SB, although NB has their ports.
func (d *Detector) reportWipe(ctx context.Context, nb *ovsdb.Database) {
	deleted, all := d.bindings.takeWipe()
	if len(deleted) == 0 {
		return
	}
	change := history.Change{Table: bindingTable, Before: all, After: all}
	for _, port := range nb.Rows("Logical_Switch_Port") {
		if deleted[port.Get("name").Text()] {
			change.After--
		}
	}
	// A follower's resync deletes every row too.
	isInCharge, _ := daemon.Inquire(ctx, d.Socket(), daemon.TakesNorthdsWrites)
	if isInCharge && guard.LosesMost(change.Before-change.After, all) {
		d.Log.Record(events.Loss, change,
			"SB lost %d of %d %s whose ports NB still has; northd makes them anew, and hypervisors then bind them again",
			change.Before-change.After, all, bindingTable)
	}
}

func (d *Detector) arm(ctx context.Context, isArmed bool) {
	if isArmed && d.disarm == nil {
		d.disarm, _ = statefile.Lock(ctx, d.journal.File(armedLock)) // status says that it is unarmed
	} else if !isArmed && d.disarm != nil {
		d.disarm()
		d.disarm = nil
	}
}
