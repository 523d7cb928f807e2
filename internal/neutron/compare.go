package neutron

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// State is how NB differs from Neutron in one row.
type State string

const (
	// Missing is a row that Neutron wants and NB lacks.
	Missing State = "missing"
	// Surplus is a row with Neutron's keys that Neutron does not want.
	Surplus State = "surplus"
	// Behind is a row that lacks an update which NB once had.
	Behind State = "behind"
	// Ahead is a row with an update that Neutron has forgotten. Neutron drops its own updates to it.
	Ahead State = "ahead"
)

// States lists them.
var States = []State{Missing, Surplus, Behind, Ahead}

// Difference is one row in which NB and Neutron disagree.
type Difference struct {
	State   State
	Subject Subject
	// Row is zero for a missing one. Holder is set for a surplus NAT rule or ACL.
	Row    ovsdb.UUID
	Holder Holder
	// InNB and InNeutron are the revisions of a row that is behind or ahead.
	InNB, InNeutron int
	Project         string
	// Instances are those that depend on the row, sorted. Differences may share the list.
	Instances []string
}

// Holder is the row that keeps another in NB.
type Holder struct {
	Table, Column string
	ID            ovsdb.UUID
}

// Comparison is how NB differs from Neutron.
type Comparison struct {
	// Differences are sorted by state, kind and ID.
	Differences []Difference
	// Rows counts those in NB that stand for something in Neutron.
	Rows int
	// Unfinished counts the rows that Neutron knows it has yet to add or delete. They are no differences.
	Unfinished int
	// Suspicion is empty, or one sentence on why Neutron's database looks blank or restored.
	Suspicion string
	// Inventory is what NB was compared with.
	Inventory *Inventory
}

// Count returns the number of differences in one state.
func (c Comparison) Count(state State) (count int) {
	for _, d := range c.Differences {
		if d.State == state {
			count++
		}
	}
	return count
}

// Compare takes a whole inventory, and an NB with the columns of Keep. For a live NB, use Check.
func Compare(inv *Inventory, nb *ovsdb.Database) Comparison {
	c := compare(inv, nb)
	c.addInstances(nb)
	c.Suspicion = c.suspicion()
	return c
}

func compare(inv *Inventory, nb *ovsdb.Database) Comparison {
	c := Comparison{Inventory: inv}
	present := set[Subject]{}
	for _, table := range tables {
		for id, row := range nb.Rows(table) {
			s, isNeutrons := SubjectOf(table, row)
			if !isNeutrons {
				present.add(subjectByKeys(table, row).identity()) // Neutron finds a port by its name alone
				continue
			}
			c.Rows++
			present.add(s.identity())
			if shared, isShared := s.shared(); isShared {
				present.add(shared)
			}
			if d, differs := inv.Judge(s, row); differs {
				d.Row = id
				c.add(d, s.Group)
			}
		}
	}
	hasGroups := nb.Schema.Tables[groupTable] != nil
	for s, w := range inv.wanted {
		isExpected := w.Need == Required && (hasGroups || s.Kind != Group && s.Kind != Rule)
		if isExpected && !present.has(s) && !present.has(w.otherName()) {
			c.add(Difference{State: Missing, Subject: w.subject, Project: w.Project}, w.Parent)
		}
	}
	slices.SortFunc(c.Differences, inOrder)
	return c
}

// otherName is the other subject whose row serves a resource, or else its own.
func (w wanted) otherName() Subject {
	if shared, isShared := w.subject.shared(); isShared {
		return shared
	} else if w.subject.Kind == Segment {
		return Subject{Kind: Segment, ID: w.Parent}
	}
	return w.subject.identity()
}

// Judge says whether one row that NB has is surplus, behind or ahead.
// Between the revision that Neutron has written and its own, any is healthy: many changes raise the second with no write.
func (inv *Inventory) Judge(s Subject, row ovsdb.Row) (d Difference, differs bool) {
	w, found := inv.find(s)
	if !found {
		return Difference{State: Surplus, Subject: s}, true
	}
	if !s.Kind.hasRevision() {
		return d, false
	}
	revision, err := strconv.Atoi(ovn.Key(row, ovn.RevisionKey))
	if err != nil || w.Revision == NoRevision {
		return d, false
	}
	d = Difference{Subject: s, InNB: revision, InNeutron: w.Revision, Project: w.Project}
	switch {
	case revision > w.Revision:
		d.State = Ahead
	case revision < w.Written, w.hasOtherPort(s) && !inv.unfinished.has(s.ID):
		d.State = Behind
	}
	return d, d.State != ""
}

func (c *Comparison) add(d Difference, parent ID) {
	unfinished := c.Inventory.unfinished
	if (d.State == Missing || d.State == Surplus) && (unfinished.has(d.Subject.ID) || unfinished.has(parent)) {
		c.Unfinished++
		return
	}
	c.Differences = append(c.Differences, d)
}

func inOrder(a, b Difference) int {
	return cmp.Or(
		slices.Index(States, a.State)-slices.Index(States, b.State),
		slices.Index(Kinds, a.Subject.Kind)-slices.Index(Kinds, b.Subject.Kind),
		cmp.Compare(a.Subject.ID, b.Subject.ID),
		cmp.Compare(a.Subject.Detail, b.Subject.Detail),
		slices.Compare(a.Row[:], b.Row[:]),
	)
}

// An old cloud has some surplus rows. Neutron is suspect only if they are at least this many, and one in this many of all.
const fewestSuspect, suspectShare = 5, 10

func (c Comparison) suspicion() string {
	surplus, ahead := c.Count(Surplus), c.Count(Ahead)
	lacksNetwork := slices.ContainsFunc(c.Differences, func(d Difference) bool { return d.State == Surplus && d.Subject.Kind == Network })
	switch {
	case c.Inventory.IsBlank && lacksNetwork:
		return fmt.Sprintf("Neutron's database looks blank: it has no network, and NB has %d rows from Neutron", c.Rows)
	case ahead > 0:
		return fmt.Sprintf("Neutron's database looks restored: NB has a later revision for %d of %d rows", ahead, c.Rows)
	case surplus >= fewestSuspect && surplus*suspectShare >= c.Rows:
		return fmt.Sprintf("Neutron's database looks restored: it lacks %d of the %d rows that NB has from it", surplus, c.Rows)
	}
	return ""
}
