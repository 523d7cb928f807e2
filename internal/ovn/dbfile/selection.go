package dbfile

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// shortestUUID is how much of a UUID names a row, as OVN's tools print it.
const shortestUUID = 8

// Selection is the rows that an operator has named, each by a table, a name, a UUID or its start. The empty one is all rows.
type Selection []string

// Has reports whether a row is among them. Neutron's IDs and names count too, and so do a project, an instance and an address.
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
		if isKnownBy(row, word) {
			return true
		}
	}
	return len(s) == 0
}

func isKnownBy(row ovsdb.Row, word string) bool {
	if strings.Contains(string(row.Get("external_ids")), word) {
		for _, key := range []string{ovn.ProjectKey, ovn.InstanceKey, ovn.RuleKey, ovn.FloatingIPKey, ovn.SubnetKey} {
			if ovn.Key(row, key) == word {
				return true
			}
		}
		if slices.Contains(ovn.NeutronsNames(row), word) {
			return true
		}
	}
	address, err := netip.ParseAddr(word)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(append(ovn.Addresses(row), row.Get("logical_ip").Text()), func(own string) bool {
		parsed, _ := netip.ParseAddr(own) // a MAC address is none
		return parsed == address
	})
}

// Touches is Has for either side of a difference.
func (s Selection) Touches(d ovsdb.Difference) bool {
	return d.InA && s.Has(d.Table, d.ID, d.A) || d.InB && s.Has(d.Table, d.ID, d.B)
}
