package loss

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// A deletion that looks like a call of the API is a loss all the same if Neutron still has the row. Only a process that
// can ask Neutron knows that, so it names the transactions in the loss's record, and every Finder learns of them from its log.

// remember keeps a transaction for as long as a record may name it.
func (f *Finder) remember(t *Transaction) {
	f.recent = append(f.recent, t)
	for t.elapsed-f.recent[0].elapsed > Window {
		f.recent[0] = nil
		f.recent = f.recent[1:]
	}
}

// Recalls reports whether a record can still name a transaction.
func (f *Finder) Recalls(t *Transaction) bool { return t.Position >= f.recent[0].Position }

// RecordOf returns the record that makes one certain loss of some transactions, or adds them to the one that goes on.
// The Finder does that when its log shows the record.
func (f *Finder) RecordOf(transactions []*Transaction) history.Recorded {
	draft := newLoss(true)
	if l := f.current(true); l != nil && l.IsFound {
		draft.ID, draft.First, draft.IsRecorded = l.ID, l.First, true
		draft.addCopies(l.Transactions)
	}
	draft.IsFound = true
	draft.addCopies(transactions)
	for _, t := range transactions {
		draft.Judged = append(draft.Judged, t.Anchor().String())
	}
	return draft.Recorded
}

func (l *Loss) addCopies(transactions []*Transaction) {
	for _, t := range transactions {
		twin := *t
		twin.loss = nil
		l.add(&twin)
	}
}

// heedJudged moves the transactions that a record names into its loss.
func (f *Finder) heedJudged(r history.Recorded) {
	named := f.recentWith(r.Judged)
	if len(named) == 0 {
		return
	}
	at := slices.IndexFunc(f.Losses, func(l *Loss) bool { return l.IsCertain && (l.ID == r.ID || !l.IsRecorded && l.First == r.First) })
	if at < 0 {
		f.begin(true)
		at = len(f.Losses) - 1
	}
	l, left := f.Losses[at], map[*Loss]bool{}
	l.ID, l.First, l.IsFound, l.IsRecorded = r.ID, r.First, true, true
	for _, t := range named {
		if t.loss != l {
			left[t.loss], t.loss = true, nil
			l.add(t)
		}
	}
	f.Losses = slices.DeleteFunc(f.Losses, func(other *Loss) bool { return left[other] && !other.recount() })
}

// recentWith returns the last transaction with each of some anchors.
func (f *Finder) recentWith(anchors []string) (found []*Transaction) {
	isWanted := map[string]bool{}
	for _, anchor := range anchors {
		isWanted[anchor] = true
	}
	for _, t := range slices.Backward(f.recent) {
		if len(isWanted) == 0 {
			break
		}
		if anchor := t.Anchor().String(); isWanted[anchor] {
			delete(isWanted, anchor)
			found = append(found, t)
		}
	}
	slices.Reverse(found)
	return found
}

// recount is for a loss from which transactions have moved to another. It reports whether it still has any.
func (l *Loss) recount() bool {
	rest := slices.DeleteFunc(slices.Clone(l.Transactions), func(t *Transaction) bool { return t.loss != l })
	if len(rest) == 0 {
		return false
	}
	fresh := newLoss(l.IsCertain)
	fresh.State, fresh.IsFound, fresh.lowest = l.State, l.IsFound, l.lowest
	// Its name comes from its first transaction, and goes with that.
	if rest[0] == l.Transactions[0] {
		fresh.ID, fresh.First, fresh.IsRecorded = l.ID, l.First, l.IsRecorded
	}
	*l = *fresh
	for _, t := range rest {
		t.loss = nil
		l.add(t)
	}
	return true
}
