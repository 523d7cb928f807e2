package brake

import (
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// step is the rows that one transaction of a loss took from.
type step []takenRow

type takenRow struct {
	Hint      string `json:"hint"`
	Name      string `json:"name,omitzero"`
	IsDeleted bool   `json:"deleted,omitzero"`
}

func stepOf(t *loss.Transaction, changes []ovsdb.Difference) (s step) {
	isDeleted, isListed := map[ovsdb.UUID]bool{}, map[ovsdb.UUID]bool{}
	for _, d := range changes {
		isDeleted[d.ID] = !d.InB
	}
	for i, id := range t.Rows {
		if !isListed[id] {
			isListed[id], s = true, append(s, takenRow{hintOf(id), t.RowNames[i], isDeleted[id]})
		}
	}
	return s
}

func wordsOfSteps(steps []step) words {
	taken := words{}
	for _, s := range steps {
		for _, row := range s {
			taken[row.Hint], taken[row.Name] = true, true
		}
	}
	delete(taken, "")
	return taken
}

// traces is where SB and its log have some words.
type traces struct {
	// left has those that SB has now, and written the answers that have changed what stands for each, in order.
	left    words
	written map[string][]int
	// deleted has the last answer that deleted a row for each, other than a flow.
	deleted map[string]int
}

func tracesOf(wanted words, sb *ovsdb.Database, answers []answer) traces {
	t := traces{words{}, map[string][]int{}, map[string]int{}}
	for table := range sb.Schema.Tables {
		if slices.Contains(notNorthds, table) {
			continue
		}
		for _, row := range sb.Rows(table) {
			for _, word := range wordsOf(table, row) {
				if wanted[word] {
					t.left[word] = true
				}
			}
		}
	}
	for i, a := range answers {
		for _, d := range a.rows {
			for _, word := range wordsOf(d.Table, d.A) {
				// A group has a row for each datapath with a port of it.
				if wanted[word] && !d.InB && d.Table != "Port_Group" {
					t.deleted[word] = i
				}
			}
		}
		for _, word := range a.words() {
			if known := t.written[word]; wanted[word] && (len(known) == 0 || known[len(known)-1] != i) {
				t.written[word] = append(known, i)
			}
		}
	}
	return t
}

// answerTo finds northd's first answer to a step, and reports false if there has been none. Ordinary work changes what
// stands for a few of a step's rows. The answer deletes a deleted row's own, or the last flows of most,
// or changes most of the rows that stay.
func (t traces) answerTo(s step) (answer int, found bool) {
	var deletions []int
	vanished, left, last := 0, 0, 0
	staying, changedBy := 0, map[int]int{}
	for _, row := range s {
		isLeft := t.left[row.Hint] || t.left[row.Name]
		written := slices.Concat(t.written[row.Hint], t.written[row.Name])
		slices.Sort(written)
		for _, word := range []string{row.Hint, row.Name} {
			if at, isDeleted := t.deleted[word]; isDeleted && row.IsDeleted {
				deletions = append(deletions, at)
			}
		}
		switch {
		case !isLeft && len(written) == 0:
		case !row.IsDeleted:
			staying++
			for _, i := range slices.Compact(written) {
				changedBy[i]++
			}
		case isLeft:
			left++
		default:
			vanished, last = vanished+1, max(last, written[len(written)-1])
		}
	}
	if len(deletions) > 0 {
		return slices.Min(deletions), true
	} else if vanished > left {
		return last, true
	}
	for i, count := range changedBy {
		if 2*count > staying && (!found || count > changedBy[answer] || count == changedBy[answer] && i > answer) {
			answer, found = i, true
		}
	}
	return answer, found
}

// sequels returns the answers from one on that tell of rows which a step has deleted. northd needs a second transaction for some.
func (t traces) sequels(s step, first int) (answers []int) {
	for _, row := range s {
		if row.IsDeleted {
			answers = append(answers, slices.Concat(t.written[row.Hint], t.written[row.Name])...)
		}
	}
	return slices.DeleteFunc(answers, func(at int) bool { return at < first })
}

// lacksMost reports whether SB is still without the rows and flows that it had for most of what a step has deleted.
func (t traces) lacksMost(s step) bool {
	lacking, left := 0, 0
	for _, row := range s {
		switch {
		case !row.IsDeleted:
		case t.left[row.Hint] || t.left[row.Name]:
			left++
		case len(t.written[row.Hint])+len(t.written[row.Name]) > 0:
			lacking++
		}
	}
	return lacking > left
}
