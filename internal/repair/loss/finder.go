package loss

import (
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/merge"
)

const (
	// Gap is the longest pause between two transactions of one loss. Neutron's sync tool reads its whole database between its steps.
	Gap = 15 * time.Minute
	// Window is how fast most rows of a table must go, one call at a time, for that to count as a loss.
	Window = time.Hour
	// stepGap is the longest pause between two steps of one program, and runGap that between two calls of one run of deletions.
	stepGap, runGap = 5 * time.Second, 2 * time.Minute
)

// Finder sorts a log's transactions into losses. Any node finds the same in its own log, and learns their IDs and states from that.
type Finder struct {
	// KeepsChanges fills each transaction's.
	KeepsChanges bool
	// IsFault reports whether a new file or a resync that lacks most rows is a fault, and no operator's restore. If it is nil, all are.
	IsFault func(history.Entry) bool
	// Losses has those that are found and those that may yet be, the oldest first.
	Losses []*Loss

	position int
	date     time.Time
	elapsed  time.Duration
	counts   guard.Counts
	lineage  ovsdb.UUID
	// runs has the ordinary deletions from each table, and emptier is the last that left one empty.
	runs    map[string]*run
	emptier *Transaction
	// recent has the transactions of the last Window.
	recent []*Transaction
}

// Visit takes the next entry, with NB as that has left it. It returns nil if the entry takes nothing.
func (f *Finder) Visit(nb *ovsdb.Database, entry history.Entry) *Transaction {
	t := f.advance(nb, entry)
	isSum := entry.IsNewFile || entry.IsResync
	isUsers := func(d ovsdb.Difference) bool { return ovn.IsUsersTable(d.Table) }
	if (isSum || IsRepair(entry)) && slices.ContainsFunc(entry.Changes, isUsers) {
		f.runs, f.emptier = nil, nil
		if isSum || !IsUndo(entry) {
			f.endMadeGood(nb)
		}
	}
	defer f.heedRecords(entry)
	if IsRepair(entry) || isSum && !f.isLossOfAll(t, entry) {
		return nil
	}
	t.Verdict = Judge(nb, entry.Changes)
	if len(t.Rows) == 0 {
		return nil
	}
	if isSum {
		t.IsSum, t.IsBeyondAPI, t.IsSurelyBeyond = true, true, true
	}
	if f.KeepsChanges {
		for _, d := range entry.Changes {
			t.Changes = append(t.Changes, merge.ChangeOf(d))
		}
	}
	f.remember(t)
	f.sort(t, nb.Schema)
	return t
}

// globalOf returns an entry's change to the global row that it leaves, if any.
func globalOf(entry history.Entry) ovsdb.Difference {
	for _, d := range entry.Changes {
		if ovn.IsGlobal(d.Table) && d.InB {
			return d
		}
	}
	return ovsdb.Difference{}
}

// endMadeGood is for a restore, which takes a loss's record away with the loss. An undo says itself what it has ended.
func (f *Finder) endMadeGood(nb *ovsdb.Database) {
	for _, l := range f.Losses {
		if l.State == history.IsOpen && IsMadeGood(nb, l.Probes) {
			l.State = history.IsUndone
		}
	}
}

func (f *Finder) advance(nb *ovsdb.Database, entry history.Entry) *Transaction {
	f.position++
	if f.position > 1 {
		f.elapsed += max(entry.Date.Sub(f.date), 0)
	}
	var lineage ovsdb.UUID
	if db, isOVNs := ovn.Named(nb.Schema.Name); isOVNs {
		for id := range nb.Rows(db.Global()) {
			lineage = id
		}
	}
	replaces := f.lineage != ovsdb.UUID{} && lineage != f.lineage && f.counts.Size() > 0
	t := &Transaction{
		Position: f.position, Date: entry.Date, whole: f.date, elapsed: f.elapsed, before: f.counts, after: ovn.CountsIn(nb),
		offset: entry.Offset, isNewFile: entry.IsNewFile, replaces: replaces,
	}
	f.date, f.counts, f.lineage = entry.Date, t.after, lineage
	return t
}

// isLossOfAll is for the sum of transactions that this node did not see, which tells nothing of their shapes.
func (f *Finder) isLossOfAll(t *Transaction, entry history.Entry) bool {
	isGone := t.replaces || t.before.Size() > 0 && t.after.Size() == 0 || t.after.HasCollapsedFrom(t.before)
	return isGone && (f.IsFault == nil || f.IsFault(entry))
}

func (f *Finder) sort(t *Transaction, schema *ovsdb.Schema) {
	certain := f.current(true)
	empties := slices.ContainsFunc(t.Deleted, func(c history.Change) bool {
		return c.After == 0 && schema.Tables[c.Table] != nil && schema.Tables[c.Table].IsRoot
	})
	// A tool that empties table after table looks like the API where a table has one row.
	isNextStep := empties && certain != nil && certain.IsFound && t.elapsed-certain.last().elapsed <= stepGap
	if !t.IsBeyondAPI && !isNextStep {
		f.addOrdinary(t)
		if empties {
			f.emptier = t
		}
		return
	}
	t.IsBeyondAPI = true
	if certain == nil {
		certain = f.begin(true)
	}
	if step := f.emptier; step != nil && empties && t.elapsed-step.elapsed <= stepGap {
		certain.add(step)
	}
	certain.add(t)
	for _, c := range t.Deleted {
		f.runOf(c.Table).taken += c.Before - c.After
	}
}

// current returns the loss that a transaction would join, or nil.
func (f *Finder) current(isCertain bool) *Loss {
	for _, l := range slices.Backward(f.Losses) {
		if l.IsCertain == isCertain && l.State == history.IsOpen && f.elapsed-l.last().elapsed <= Gap {
			return l
		}
	}
	return nil
}

func (f *Finder) begin(isCertain bool) *Loss {
	f.Losses = append(f.Losses, newLoss(isCertain))
	return f.Losses[len(f.Losses)-1]
}

// heedRecords gives each loss the ID and the state that NB has for it from this entry on.
func (f *Finder) heedRecords(entry history.Entry) {
	global := globalOf(entry)
	if global.A.Get("external_ids") == global.B.Get("external_ids") {
		return
	}
	earlier := history.RecordedIn(global.A.Get("external_ids"))
	for _, r := range history.RecordedIn(global.B.Get("external_ids")) {
		if !slices.ContainsFunc(earlier, func(old history.Recorded) bool { return old.Stored() == r.Stored() }) {
			f.heedJudged(r)
		}
		l := f.ByID(r.ID)
		if l == nil && !slices.ContainsFunc(earlier, func(old history.Recorded) bool { return old.ID == r.ID }) {
			first, _ := ovsdb.ParseUUID(r.First) // no loss has the zero UUID
			l = f.Insist(first)
		}
		if l != nil && (l.ID == r.ID || !l.IsRecorded) {
			l.ID, l.First, l.State, l.IsFound, l.IsRecorded = r.ID, r.First, r.State, true, true
		}
	}
}

// ByID returns nil if no loss has the ID.
func (f *Finder) ByID(id guard.LossID) *Loss {
	for _, l := range f.Losses {
		if l.ID == id {
			return l
		}
	}
	return nil
}

// Insist makes a loss, however small, of the last transaction that took from a row. If that was an ordinary
// deletion, the later ones from its tables go with it. It returns nil if there is none.
func (f *Finder) Insist(row ovsdb.UUID) *Loss {
	for _, l := range slices.Backward(f.Losses) {
		if l.State == history.IsOpen && l.has(row) {
			l.IsFound = true
			return l
		}
	}
	var found *Loss
	for table, r := range f.runs {
		if at := slices.IndexFunc(r.deletions, func(d deletion) bool { return slices.Contains(d.Rows, row) }); at >= 0 {
			found = f.addRun(table, at)
		}
	}
	return found
}

// Since returns how long before the log's last transaction that takes something a loss has last grown.
func (f *Finder) Since(l *Loss) time.Duration {
	return f.recent[len(f.recent)-1].elapsed - l.last().elapsed
}

// Forget drops the losses that have ended, and those that can no longer grow and do not count.
func (f *Finder) Forget() {
	f.Losses = slices.DeleteFunc(f.Losses, func(l *Loss) bool {
		return l.State != history.IsOpen || (l.IsRecorded || !l.IsFound) && f.elapsed-l.last().elapsed > Gap
	})
}
