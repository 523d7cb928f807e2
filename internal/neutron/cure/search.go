package cure

import (
	"context"
	"maps"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// findings are what the journal says of a comparison.
type findings struct {
	// deletions has the last one of each missing row.
	deletions map[neutron.Subject]deletion
	// losses are those that NB has on record, and touched has the rows of the entries with those deletions, by position.
	losses  []history.Recorded
	touched map[ovsdb.UUID]int
	// best is the latest time at which NB was closest to what Neutron has now. It had gain fewer differences than at the end.
	best time.Time
	gain int
}

// deletion is that of one row.
type deletion struct {
	of       neutron.Difference
	id       ovsdb.UUID
	row      ovsdb.Row
	position int
	date     time.Time
	// isByClient is false for a restore, a resync or an undo. Those can be undone only as a loss.
	isByClient bool
}

// search goes back only as far as it must, since a week's journal takes long to read.
func search(ctx context.Context, c neutron.Comparison, journal history.Opener) (found findings, err error) {
	for _, since := range []time.Time{time.Now().Add(-time.Hour), time.Now().Add(-48 * time.Hour), {}} {
		logs, err := journal(ctx, since, time.Time{})
		if err != nil {
			return findings{}, err
		}
		found, err = read(ctx, c, logs.Files)
		logs.Close()
		if err != nil {
			return findings{}, err
		}
		if logs.IsAll || found.isComplete(c) {
			break
		}
	}
	maps.DeleteFunc(found.deletions, func(_ neutron.Subject, d deletion) bool { return !found.canUndo(d) })
	return found, nil
}

func (f findings) isComplete(c neutron.Comparison) bool {
	if c.Suspicion != "" {
		return f.gain >= len(c.Differences)
	}
	return len(f.deletions) == c.Count(neutron.Missing)
}

// reading follows NB through the journal.
type reading struct {
	findings
	inventory *neutron.Inventory
	missing   map[neutron.Subject]neutron.Difference
	position  int
	date      time.Time
	// distance is the number of differences from Neutron, less a constant. nearest is its value at the best time.
	distance, nearest int
}

func read(ctx context.Context, c neutron.Comparison, files []history.Log) (findings, error) {
	r := reading{inventory: c.Inventory, missing: map[neutron.Subject]neutron.Difference{}}
	r.deletions, r.touched = map[neutron.Subject]deletion{}, map[ovsdb.UUID]int{}
	for _, d := range c.Differences {
		if d.State == neutron.Missing {
			r.missing[d.Subject] = d
		}
	}
	walker := history.Walker{Keep: neutron.Keep, Track: true, Visit: r.visit}
	err := walker.Walk(ctx, files)
	if err != nil || r.position == 0 {
		return findings{}, err
	}
	r.weigh()
	r.gain, r.losses = r.distance-r.nearest, history.RecordedBy(walker.Contents.Database)
	return r.findings, nil
}

// visit passes over the first entry's rows, which add the same to every distance.
func (r *reading) visit(_ *ovsdb.Database, entry history.Entry) {
	r.position++
	if r.position > 1 && !entry.Date.Equal(r.date) {
		r.weigh() // a time names only the last of the states that share it
	}
	r.date = entry.Date
	if r.position == 1 {
		return
	}
	var isOfInterest bool
	for _, d := range entry.Changes {
		r.distance += r.cost(d.Table, d.B) - r.cost(d.Table, d.A)
		if d.InA && !d.InB && r.noteDeletion(d, entry) {
			isOfInterest = true
		}
	}
	if isOfInterest {
		for _, d := range entry.Changes {
			r.touched[d.ID] = r.position
		}
	}
}

func (r *reading) weigh() {
	if !r.date.IsZero() && (r.best.IsZero() || r.distance <= r.nearest) {
		r.best, r.nearest = r.date, r.distance
	}
}

// cost is how many more differences NB has with a row than without it.
func (r *reading) cost(table string, row ovsdb.Row) (cost int) {
	s, isNeutrons := neutron.SubjectOf(table, row)
	if !isNeutrons {
		return 0
	}
	if _, differs := r.inventory.Judge(s, row); differs {
		cost++
	}
	if resource, isWanted := r.inventory.Find(s); isWanted && resource.Need == neutron.Required {
		cost--
	}
	return cost
}

// noteDeletion passes over a row that Neutron has changed since, such as a floating IP that it has moved.
func (r *reading) noteDeletion(d ovsdb.Difference, entry history.Entry) (isMissing bool) {
	s, isNeutrons := neutron.SubjectOf(d.Table, d.A)
	if !isNeutrons {
		return false
	}
	missing, isMissing := r.missing[r.inventory.Serves(s)]
	if _, differs := r.inventory.Judge(s, d.A); !isMissing || differs {
		return false
	}
	isByClient := !entry.IsNewFile && !entry.IsResync && !loss.IsRepair(entry)
	r.deletions[missing.Subject] = deletion{missing, d.ID, d.A, r.position, r.date, isByClient}
	return true
}
