package cure

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

const (
	// longestPause is how far apart the deletions of one undo may be.
	longestPause = time.Minute
	// mostNamed is how many rows an undo names. For more, it takes all the deletions of that time.
	mostNamed = 20
)

// callsForRestore refuses a state that is merely less wrong than the present one, such as an empty NB.
// While Neutron is sound, it takes only an exact match, and only for rows that no undo brings back.
func (f findings) callsForRestore(c neutron.Comparison) bool {
	left := len(c.Differences) - f.gain
	if c.Suspicion == "" {
		return left <= 0 && len(f.deletions) < c.Count(neutron.Missing)
	}
	return f.gain > left && left*10 <= c.Rows
}

func (f findings) restore(c neutron.Comparison) Cure {
	advice := "NB once had just what Neutron has now."
	if left := len(c.Differences) - f.gain; left > 0 {
		advice = fmt.Sprintf("NB once had what Neutron has now, but for %d differences; check again afterwards.", left)
	}
	advice += " Restoring that state drops all that was written later."
	if c.Suspicion != "" {
		advice += " If Neutron's database was restored, look for a later backup of it first."
	}
	return Cure{
		Advice: advice, Where: "the master, or under Raft on any member", Commands: []string{"ovndb-ocf restore --at " + timeOf(f.best)},
		Differences: c.Differences,
	}
}

// timeOf rounds up to the form that the commands take, so that the entry of that date counts as before it.
func timeOf(date time.Time) string { return exact(date.Add(time.Millisecond - 1)) }

func exact(date time.Time) string { return date.Local().Format(history.ExactTime) }

func (f findings) hasDeletion(d neutron.Difference) bool {
	_, found := f.deletions[d.Subject]
	return found && d.State == neutron.Missing
}

func (f findings) canUndo(d deletion) bool {
	if d.isByClient {
		return true
	}
	_, isLoss := f.lossOf(d, d)
	return isLoss
}

// undos begin with the latest deletions, which may have taken what held the earlier ones.
func (f findings) undos() (cures []Cure) {
	deletions := slices.SortedFunc(maps.Values(f.deletions), func(a, b deletion) int {
		return cmp.Or(
			a.position-b.position,
			slices.Index(neutron.Kinds, a.of.Subject.Kind)-slices.Index(neutron.Kinds, b.of.Subject.Kind),
			slices.Compare(a.id[:], b.id[:]),
		)
	})
	for end := len(deletions); end > 0; {
		start := end - 1
		for start > 0 && isSoonAfter(deletions[start].date, deletions[start-1].date) {
			start--
		}
		cures, end = append(cures, f.undo(deletions[start:end])), start
	}
	return cures
}

func isSoonAfter(later, earlier time.Time) bool {
	return !later.Before(earlier) && later.Sub(earlier) < longestPause
}

func (f findings) undo(deletions []deletion) Cure {
	first, last := deletions[0], deletions[len(deletions)-1]
	cure := Cure{Advice: fmt.Sprintf("The journal has these rows, which NB lost at %s.", exact(first.date)), Where: "this node"}
	for _, d := range deletions {
		cure.Differences = append(cure.Differences, d.of)
	}
	if loss, isLoss := f.lossOf(first, last); isLoss {
		cure.Commands = []string{"ovndb-ocf undo " + string(loss.ID)}
		return cure
	}
	command := fmt.Sprintf("ovndb-ocf undo --since %s --until %s", exact(first.date), timeOf(last.date))
	if rows := outermost(deletions); len(rows) <= mostNamed {
		for _, id := range rows {
			command += " --only " + id.String()
		}
	}
	cure.Commands = []string{command}
	return cure
}

// lossOf finds the open loss that is those deletions. Undoing it by its ID also brings back rows without keys, and ends a hold.
func (f findings) lossOf(first, last deletion) (history.Recorded, bool) {
	for _, loss := range f.losses {
		row, _ := ovsdb.ParseUUID(loss.First) // no entry has the zero UUID
		// Nodes date a transaction differently, so only lengths of time are compared.
		isAsLong := loss.End.Sub(loss.Time)+time.Second >= last.date.Sub(first.date)
		isOpen := loss.State == history.IsOpen && loss.IsCertain && plainWord().MatchString(string(loss.ID))
		if isOpen && f.touched[row] == first.position && isAsLong {
			return loss, true
		}
	}
	return history.Recorded{}, false
}

// outermost leaves out the rows that come back with one that held them.
func outermost(deletions []deletion) (ids []ovsdb.UUID) {
	heldAt := map[ovsdb.UUID]int{}
	for _, d := range deletions {
		for _, to := range d.row.References() {
			if !to.Weak {
				heldAt[to.ID] = d.position
			}
		}
	}
	for _, d := range deletions {
		if heldAt[d.id] != d.position {
			ids = append(ids, d.id)
		}
	}
	return ids
}
