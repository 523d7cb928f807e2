package mend

import (
	"context"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// Seconds after a deletion.
const (
	// firstLook allows for the two deletions that Neutron makes in NB before it commits them.
	firstLook = 3
	// secondLook allows for a request that deletes a row, and makes it anew in a later transaction.
	secondLook = 8
	// lastLook is for a resource that Neutron was still at work on.
	lastLook = 75
)

// judge asks Neutron about each deletion.
type judge struct {
	awaited []*deletion
	// asked is when it last did, and deleted when the last transaction came.
	asked, deleted time.Time
	// outlived has the rows that Neutron was seen to have after a loss had taken them.
	outlived map[neutron.Subject]bool
}

type deletion struct {
	*loss.Transaction
	questions []question
	// qos has the QoS rows that it deletes. Releases of Neutron differ in which they write, so one that a policy still
	// calls for makes no loss by itself. The deletion then counts as on a host that is not connected.
	qos        []neutron.QoS
	hasForeign bool
	seen       time.Time
	// look is the next that is due. If that has been tried, again is when it may be once more.
	look  int
	again time.Time
}

// await takes a transaction. One that no tenant can have made is looked at at once, before tenants delete some of its rows.
func (w *Watcher) await(t *loss.Transaction, changes []ovsdb.Difference) {
	d := &deletion{Transaction: t, seen: time.Now(), look: firstLook, qos: deletedQoS(changes)}
	d.questions, d.hasForeign = questionsOf(changes)
	w.deleted = d.seen
	isCure := slices.ContainsFunc(d.questions, func(q question) bool { return w.surplus[q.subject] })
	w.isCheckWanted = w.isCheckWanted || isCure || t.IsInCertainLoss()
	if len(d.questions)+len(d.qos) == 0 {
		d.conclude(loss.Unasked)
		return
	}
	if t.IsBeyondAPI {
		d.look = 0
	}
	t.Answer, w.awaited = loss.Awaited, append(w.awaited, d)
}

func (d *deletion) conclude(answer loss.Answer) {
	d.Answer = answer
	if d.hasForeign {
		d.Answer = loss.Unproven
	}
}

// judgeDeletions reports whether any is left to judge.
func (w *Watcher) judgeDeletions(ctx context.Context) (isBusy bool) {
	due := slices.DeleteFunc(slices.Clone(w.awaited), func(d *deletion) bool { return !w.isDue(d) })
	isUrgent := slices.ContainsFunc(due, func(d *deletion) bool { return d.look == 0 })
	if len(due) > 0 && w.isTrusted() && (isUrgent || time.Since(w.asked) >= w.seconds(busyRound)) {
		err := w.ask(ctx, due)
		w.asked = time.Now()
		if err != nil {
			w.fail(ctx, err)
			w.isCheckWanted = true
		}
	}
	w.awaited = slices.DeleteFunc(w.awaited, func(d *deletion) bool {
		if d.Answer == loss.Awaited && (time.Since(d.seen) > loss.Window || !w.finder.Recalls(d.Transaction)) {
			d.conclude(loss.Unproven)
		}
		return d.Answer != loss.Awaited
	})
	hasTeardown := w.settleTeardowns(ctx)
	return w.isTrusted() && (len(w.awaited) > 0 || hasTeardown)
}

func (w *Watcher) isDue(d *deletion) bool {
	if time.Now().Before(d.again) {
		return false
	} else if d.look < secondLook {
		return time.Since(d.seen) >= w.seconds(d.look)
	}
	return w.hasWaited(d.seen, d.look)
}

// ask reads by keys, which is all that a deletion by Neutron costs.
func (w *Watcher) ask(ctx context.Context, due []*deletion) error {
	var ids []neutron.ID
	for _, d := range due {
		for _, q := range d.questions {
			ids = append(ids, q.subject.IDs()...)
		}
		for _, q := range d.qos {
			ids = append(ids, q.Owner)
		}
	}
	inventory, err := w.neutron.ReadSome(ctx, ids)
	if err != nil {
		return err
	}
	w.isCheckWanted = w.isCheckWanted || inventory.IsBlank
	present := presenceIn(w.tailer.Rows())
	var suspects []*deletion
	for _, d := range due {
		if inventory.IsBlank && !d.IsInCertainLoss() {
			d.again = time.Now().Add(w.seconds(idleRound))
			continue
		}
		d.questions = slices.DeleteFunc(d.questions, func(q question) bool { return !q.isWanted(inventory) || present.has(q) })
		d.qos = slices.DeleteFunc(d.qos, func(q neutron.QoS) bool { return !inventory.HasQoS(q) || present.hasQoS(q) })
		w.noteOutlived(d.questions)
		switch {
		case d.IsInCertainLoss():
			d.conclude(loss.Unproven)
		case len(d.questions)+len(d.qos) == 0:
			d.conclude(loss.Meant)
		case d.look < secondLook:
			d.look = secondLook
		case len(d.questions) == 0:
			d.conclude(loss.Unproven)
		default:
			d.again = time.Now().Add(w.seconds(idleRound))
			suspects = append(suspects, d)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	return w.confirm(ctx, suspects)
}

func (w *Watcher) noteOutlived(questions []question) {
	if w.outlived == nil {
		w.outlived = map[neutron.Subject]bool{}
	}
	for _, q := range questions {
		w.outlived[q.subject] = true
	}
}

// confirm compares all of NB with Neutron, and records a loss of the transactions whose rows that shows to be missing.
func (w *Watcher) confirm(ctx context.Context, suspects []*deletion) error {
	c, err := w.compareNow(ctx)
	if err != nil {
		return err
	}
	present := presenceIn(w.tailer.Rows())
	isMissing := func(q question) bool {
		if q.part != nil {
			return q.isWanted(c.Inventory) && !present.has(q)
		}
		return c.IsMissing(c.Inventory.Serves(q.subject))
	}
	var unmeant []*loss.Transaction
	for _, d := range suspects {
		switch {
		case d.IsInCertainLoss():
			d.conclude(loss.Unproven)
		case slices.ContainsFunc(d.questions, isMissing):
			unmeant = append(unmeant, d.Transaction)
		case d.look < lastLook:
			d.look = lastLook
		default:
			d.conclude(loss.Unproven)
		}
	}
	if len(unmeant) == 0 {
		return nil
	}
	// They stay due until this node's log shows them in a loss, which may be another node's record.
	if w.record(ctx, w.finder.RecordOf(unmeant)) == nil {
		w.isCheckWanted = true
	}
	return nil
}

// record writes into NB's global row, unless another node tells of the same loss. The watch for losses then logs the event.
func (w *Watcher) record(ctx context.Context, r history.Recorded) error {
	return w.databases.With(ctx, ovn.NB, func(ctx context.Context, conn *ovsdb.Conn) error {
		records, err := loss.RecordsOn(ctx, conn, ovn.NB)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(records, r.IsSameAs); at >= 0 {
			if records[at].State != history.IsOpen && (records[at].IsCertain || !r.IsCertain) {
				return nil
			}
			r.ID = records[at].ID
		}
		_, err = conn.Transact(ctx, ovn.NB.Name(), loss.Record(ovn.NB, r, records)...)
		return err
	})
}
