package neutron

import (
	"iter"
	"slices"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// SuspicionWith is the Suspicion that there would be if NB had some more rows, each with its table.
// An NB that has just been wiped agrees with any Neutron, and only the rows that it has lost show a blank or restored one.
func (c Comparison) SuspicionWith(rows iter.Seq2[string, ovsdb.Row]) string {
	c.Differences = slices.Clone(c.Differences)
	for table, row := range rows {
		s, isNeutrons := SubjectOf(table, row)
		if !isNeutrons {
			continue
		}
		c.Rows++
		if d, differs := c.Inventory.Judge(s, row); differs {
			c.add(d, s.Group)
		}
	}
	return c.suspicion()
}

// IsMissing reports whether Neutron wants the subject's row, and NB lacks it.
func (c Comparison) IsMissing(s Subject) bool {
	_, isFound := slices.BinarySearchFunc(c.Differences, Difference{State: Missing, Subject: s}, func(a, b Difference) int {
		a.Subject, b.Subject = a.Subject.identity(), b.Subject.identity()
		return inOrder(a, b)
	})
	return isFound
}

// HasPart answers for a router's static route or SNAT rule, which has no key of its own. It reports false of any other row.
func (inv *Inventory) HasPart(router ID, table string, row ovsdb.Row) bool {
	switch {
	case !IsRoutersPart(table, row):
		return false
	case table == "NAT":
		return inv.HasSNAT(router, row.Get("logical_ip").Text())
	}
	return inv.HasRoute(router, row.Get("ip_prefix").Text(), row.Get("nexthop").Text())
}

// IsRoutersPart reports whether HasPart answers for a row.
func IsRoutersPart(table string, row ovsdb.Row) bool {
	return table == "Logical_Router_Static_Route" || table == "NAT" && row.Get("type").Text() == "snat"
}
