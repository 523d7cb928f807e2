package history

import (
	"slices"
	"time"
)

// EndOfTime stands for the latest state, whatever any clock says.
var EndOfTime = time.Unix(1<<37, 0)

// Candidate is one of several positions at which the clock showed a time, because it went back over it.
type Candidate struct {
	// Last and Next are the dates of the records on either side. One is zero at an end of the log.
	Last     time.Time `json:"last,omitzero"`
	Next     time.Time `json:"next,omitzero"`
	IsChosen bool      `json:"chosen"`

	position int
}

// timeline has the dates of a log's records, in the order of the records. It alone turns a time into a
// position, which is the number of records before it. Dates come from several clocks, so they need not rise.
type timeline []time.Time

// after returns the position that follows the records up to a time. A record's own date names that record.
func (l timeline) after(t time.Time) (position int, candidates []Candidate) {
	for i, date := range slices.Backward(l) {
		if date.Equal(t) {
			return i + 1, nil
		}
	}
	return l.passing(t)
}

// before returns the position that precedes the records from a time on.
func (l timeline) before(t time.Time) (position int, candidates []Candidate) {
	if i := slices.IndexFunc(l, t.Equal); i >= 0 {
		return i, nil
	}
	return l.passing(t)
}

// passing returns where the clock passed a time that no record has, and all such positions if there are several.
//
// It takes the last, so that a clock which was ahead cuts off nothing. The exception is a clock which was behind,
// and passed the time only by leaping back to where it had been: an earlier position with a nearer record wins over that.
func (l timeline) passing(t time.Time) (position int, candidates []Candidate) {
	var fellFrom time.Time
	chosen := 0
	for i := range len(l) + 1 {
		c, isEnd := Candidate{position: i}, i == len(l)
		if i > 0 {
			c.Last = l[i-1]
		}
		if !isEnd {
			c.Next = l[i]
		}
		if !isEnd && c.Next.Before(c.Last) && c.Last.After(t) {
			fellFrom = c.Last
		}
		if c.Last.After(t) || !isEnd && !c.Next.After(t) {
			continue
		}
		candidates = append(candidates, c)
		leaps := !isEnd && !c.Next.Before(fellFrom)
		if !leaps || !c.Last.Before(candidates[chosen].Last) {
			chosen = len(candidates) - 1
		}
	}
	if len(candidates) == 1 {
		return candidates[0].position, nil
	}
	candidates[chosen].IsChosen = true
	return candidates[chosen].position, candidates
}

// elapsed returns how long after the first record each was written, as well as the dates tell.
// It never falls, and one record with a wrong date adds nothing to it.
func (l timeline) elapsed() []time.Duration {
	elapsed := make([]time.Duration, len(l))
	for i := 1; i < len(l); i++ {
		elapsed[i] = elapsed[i-1]
		if from := l.steady(i - 1); !from.IsZero() {
			elapsed[i] += max(l.steady(i).Sub(from), 0)
		}
	}
	return elapsed
}

// steady returns a record's date, or that of the record before if it does not lie between two neighbours that are in order.
func (l timeline) steady(i int) time.Time {
	if i == 0 || i == len(l)-1 {
		return l[i]
	}
	before, own, after := l[i-1], l[i], l[i+1]
	if !after.Before(before) && (own.Before(before) || own.After(after)) {
		return before
	}
	return own
}

// Side is where an entry lies, as seen from a span of time.
type Side int

// The sides.
const (
	Before Side = iota
	Within
	After
)

// SideOf says where the next entry of a walk lies.
type SideOf func(Entry) Side

// Candidates has those of both ends of a span of time.
type Candidates struct {
	Since []Candidate `json:"since,omitzero"`
	Until []Candidate `json:"until,omitzero"`
}

// Over turns a span of time into two positions for a walk, which must ask for the side of each entry, in order.
// The positions are known only once all dates are. So the walk first goes by each entry's own date,
// and must start afresh if that proves wrong, which takes a clock that went back. A zero time is no bound.
func Over(since, until time.Time, walk func(SideOf) error) (candidates Candidates, err error) {
	var dates timeline
	var guesses []Side
	err = walk(func(entry Entry) Side {
		side := sideBetween(entry.Date.Before(since), !until.IsZero() && entry.Date.After(until))
		dates, guesses = append(dates, entry.Date), append(guesses, side)
		return side
	})
	if err != nil {
		return candidates, err
	}
	first, end := 0, len(dates)
	if !since.IsZero() {
		first, candidates.Since = dates.before(since)
	}
	if !until.IsZero() {
		end, candidates.Until = dates.after(until)
	}
	sideAt := func(i int) Side { return sideBetween(i < first, i >= end) }
	for i, guess := range guesses {
		if guess == sideAt(i) {
			continue
		}
		position := -1
		return candidates, walk(func(Entry) Side {
			position++
			return sideAt(position)
		})
	}
	return candidates, nil
}

func sideBetween(isBefore, isAfter bool) Side {
	switch {
	case isBefore:
		return Before
	case isAfter:
		return After
	}
	return Within
}
