package dbfile

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// shortestUUID is how much of a UUID names a row, as OVN's tools print it.
const shortestUUID = 8

// Selection is the rows that an operator has named, each by a table, a name, a UUID or its start. The empty one is all rows.
type Selection []string

// Has reports whether a row is among them. Neutron's IDs and names count too.
func (s Selection) Has(table string, id ovsdb.UUID, row ovsdb.Row) bool {
	for _, word := range s {
		isID := len(word) >= shortestUUID && strings.Trim(word, "0123456789abcdefABCDEF-") == ""
		switch name := NameOf(row); {
		case strings.EqualFold(word, table), word == name:
			return true
		case isID && strings.HasPrefix(id.String(), strings.ToLower(word)):
			return true
		case isID && strings.Contains(strings.ReplaceAll(name, "_", "-"), strings.ToLower(word)):
			return true
		}
		if ids := row.Get("external_ids"); strings.Contains(string(ids), word) {
			for _, key := range []string{"neutron:port_name", "neutron:network_name", "neutron:router_name"} {
				if ids.Get(key) == word {
					return true
				}
			}
		}
	}
	return len(s) == 0
}

// Touches is Has for either side of a difference.
func (s Selection) Touches(d ovsdb.Difference) bool {
	return d.InA && s.Has(d.Table, d.ID, d.A) || d.InB && s.Has(d.Table, d.ID, d.B)
}
