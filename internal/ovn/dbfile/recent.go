package dbfile

import (
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const (
	// recentSpan is longer than the time within which the guard cannot order two copies by their dates.
	recentSpan = 5 * time.Second
	// mostRecent and recentDigestLength keep a report small.
	mostRecent, recentDigestLength = 128, 12
)

// recentWrites holds NB's last transactions on tenant data since its stamp was written.
type recentWrites struct {
	head    guard.Head
	records []ovsdb.Record
}

func (r *recentWrites) observe(c *Contents, _ *ovsdb.Database, record ovsdb.Record) {
	head := guard.Head{Lineages: guard.Lineages{NB: c.Lineage}, Stamp: c.Stamp}
	if head != r.head || record.First {
		r.head, r.records = head, nil
		return
	}
	if !slices.ContainsFunc(record.Tables, ovn.IsTenantTable) {
		return
	}
	for len(r.records) > 0 && (len(r.records) == mostRecent || record.Date.Sub(r.records[0].Date) > recentSpan) {
		r.records[0] = ovsdb.Record{} // or its rows would stay in memory
		r.records = r.records[1:]
	}
	r.records = append(r.records, ovsdb.Record{Date: record.Date, Changes: slices.Clone(record.Changes)})
}

// digestsBefore returns the digests that the copy had before each of them, the latest first. The sum is its present one.
func (r *recentWrites) digestsBefore(sum ovsdb.Sum) (digests []guard.Digest) {
	for _, record := range slices.Backward(r.records) {
		sum.Apply(record.Changes, ovn.IsTenantColumn)
		digests = append(digests, guard.Digest(sum.String()[:recentDigestLength]))
	}
	return digests
}
