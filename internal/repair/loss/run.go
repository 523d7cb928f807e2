package loss

import (
	"slices"
	"sort"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// run is the ordinary deletions from one table since it was at its largest within the window.
type run struct {
	deletions []deletion
	// peaks has the places of those after which the table has not been as large again.
	peaks []int
	// taken counts the rows that other transactions have deleted, which do not count here.
	taken int
}

type deletion struct {
	*Transaction
	// rows is the table's size before, and level is that with the rows that were taken otherwise.
	rows, level int
}

// churn is how many rows a table may gain while it still counts as being emptied.
const churn = 3

func (f *Finder) runOf(table string) *run {
	if f.runs == nil {
		f.runs = map[string]*run{}
	}
	if f.runs[table] == nil {
		f.runs[table] = new(run)
	}
	return f.runs[table]
}

// addOrdinary makes an uncertain loss of deletions that each look like a call of the API, once they take most of a table.
func (f *Finder) addOrdinary(t *Transaction) {
	for _, c := range t.Deleted {
		r := f.runOf(c.Table)
		r.add(deletion{t, c.Before, c.Before + r.taken})
		if from, hasCollapsed := r.collapse(c.After + r.taken); hasCollapsed {
			f.addRun(c.Table, from)
		} else if f.goesOn(c) || t.before.Size() > 0 && t.after.Size() == 0 {
			f.addRun(c.Table, len(r.deletions)-1)
		}
	}
}

// goesOn reports whether a deletion is one more from a table that an uncertain loss is emptying.
func (f *Finder) goesOn(c history.Change) bool {
	l := f.current(false)
	if l == nil {
		return false
	}
	lowest, isEmptying := l.lowest[c.Table]
	return isEmptying && c.Before <= lowest+churn && f.elapsed-l.last().elapsed <= runGap
}

// addRun adds a table's deletions from one on to the uncertain loss.
func (f *Finder) addRun(table string, from int) *Loss {
	r := f.runs[table]
	l := r.deletions[len(r.deletions)-1].loss
	isUnsorted := func(d deletion) bool { return d.loss == nil }
	if l == nil || l.IsCertain && slices.ContainsFunc(r.deletions[from:], isUnsorted) {
		l = f.current(false)
	}
	if l == nil {
		l = f.begin(false)
	}
	for _, d := range r.deletions[from:] {
		l.add(d.Transaction)
		if lowest, isKnown := l.lowest[table]; !isKnown || d.rows-1 < lowest {
			l.lowest[table] = d.rows - 1
		}
	}
	l.IsFound, r.deletions, r.peaks = true, nil, nil
	return l
}

func (r *run) add(d deletion) {
	for len(r.peaks) > 0 && r.deletions[r.peaks[len(r.peaks)-1]].level <= d.level {
		r.peaks = r.peaks[:len(r.peaks)-1]
	}
	r.peaks, r.deletions = append(r.peaks, len(r.deletions)), append(r.deletions, d)
	for d.elapsed-r.deletions[r.peaks[0]].elapsed > Window {
		r.peaks = r.peaks[1:]
	}
	if first := r.peaks[0]; 2*first > len(r.deletions) {
		r.deletions = slices.Clone(r.deletions[first:])
		for i := range r.peaks {
			r.peaks[i] -= first
		}
	}
}

// collapse returns where the deletions begin that have taken most of the table, which is now at some level.
// It goes back from the last place that will do for as long as they come in one run.
func (r *run) collapse(level int) (from int, hasCollapsed bool) {
	peaks := sort.Search(len(r.peaks), func(i int) bool {
		peak := r.deletions[r.peaks[i]]
		return !guard.LosesMost(peak.level-level, peak.rows)
	})
	if peaks == 0 {
		return 0, false
	}
	for peaks > 1 && r.isNext(r.peaks[peaks-2], r.peaks[peaks-1]) {
		peaks--
	}
	return r.peaks[peaks-1], true
}

func (r *run) isNext(earlier, later int) bool {
	return later-earlier <= churn && r.deletions[later].elapsed-r.deletions[earlier].elapsed <= runGap
}
