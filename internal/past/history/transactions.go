package history

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Transaction is what one client did, as far as an operator has asked.
type Transaction struct {
	Time    time.Time `json:"time"`
	Comment string    `json:"comment"`
	// Sum is "resync" or "new file" if the rows are the sum of transactions that this node did not see.
	Sum    string             `json:"sum,omitzero"`
	Tables []dbfile.TableDiff `json:"tables"`
}

// Filter chooses transactions, and rows of them. A zero time is no bound.
type Filter struct {
	Since, Until time.Time
	Only         dbfile.Selection
	// Most is how many of the latest are wanted, or 0 for all.
	Most int
}

// Listing is the transactions that pass a filter.
type Listing struct {
	Database string
	// Began is the time of the first record that was read.
	Began        time.Time
	Transactions []Transaction
	// Omitted counts the earlier ones that Filter.Most left out.
	Omitted int
	Gaps    []Gap
	Damage  *ovsdb.Damage
	// Candidates is set if the clock went back over one of the filter's times.
	Candidates Candidates
}

// List reads a source for the transactions that pass a filter.
func List(ctx context.Context, openLogs Opener, filter Filter) (listing Listing, err error) {
	logs, err := openLogs(ctx, filter.Since, filter.Until)
	if err != nil {
		return listing, err
	}
	defer logs.Close()
	// One of Neutron's groups has every port, and following it would take most of the time.
	listing, hasGroup, err := filter.list(ctx, logs.Files, len(filter.Only) == 0)
	if err == nil && hasGroup && len(filter.Only) > 0 {
		listing, _, err = filter.list(ctx, logs.Files, true)
	}
	listing.Gaps = logs.Gaps
	return listing, err
}

func (f Filter) list(ctx context.Context, logs []Log, withGroups bool) (listing Listing, hasGroup bool, err error) {
	candidates, err := Over(f.Since, f.Until, func(sideOf SideOf) (err error) {
		listing, hasGroup, err = f.walk(ctx, logs, withGroups, sideOf)
		return err
	})
	listing.Candidates = candidates
	return listing, hasGroup, err
}

func (f Filter) walk(ctx context.Context, logs []Log, withGroups bool, sideOf SideOf) (listing Listing, hasGroup bool, err error) {
	walker := Walker{Track: true, Keep: func(table, column string) bool { return withGroups || table != "Port_Group" || column != "ports" }}
	walker.Visit = func(db *ovsdb.Database, entry Entry) {
		if listing.Database == "" {
			listing.Database, listing.Began = db.Schema.Name, entry.Date
		}
		if sideOf(entry) != Within {
			return
		}
		var chosen []ovsdb.Difference
		for _, d := range entry.Changes {
			if f.Only.Touches(d) {
				hasGroup = hasGroup || d.Table == "Port_Group"
				if d.InA != d.InB || len(d.Columns) > 0 {
					chosen = append(chosen, d)
				}
			}
		}
		if len(chosen) > 0 {
			tables := dbfile.ByTableNamed(db.Schema.Name, ovsdb.SortDifferences(chosen), dbfile.NamesIn(entry.Changes, db))
			listing.add(entry, tables, f.Most)
		}
	}
	err = walker.Walk(ctx, logs)
	if err == nil {
		listing.Damage = walker.Contents.Damage
	}
	return listing, hasGroup, err
}

func (l *Listing) add(entry Entry, tables []dbfile.TableDiff, most int) {
	transaction := Transaction{Time: entry.Date, Comment: entry.Comment, Tables: tables}
	if entry.IsNewFile {
		transaction.Sum = "new file"
	} else if entry.IsResync {
		transaction.Sum = "resync"
	}
	l.Transactions = append(l.Transactions, transaction)
	if most > 0 && len(l.Transactions) > most {
		l.Transactions, l.Omitted = l.Transactions[1:], l.Omitted+1
	}
}
