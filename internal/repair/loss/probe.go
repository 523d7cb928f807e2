package loss

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// probesOfEach is how many probes a transaction gives. A loss keeps those of its first and of its latest.
const probesOfEach = 8

// probe keeps those with the lowest UUIDs, which are a fair sample.
func (j *judge) probe(p history.Probe) {
	at, _ := slices.BinarySearchFunc(j.probes, p, func(a, b history.Probe) int { return cmp.Compare(a.Row+a.Member, b.Row+b.Member) })
	if at < probesOfEach {
		j.probes = slices.Insert(j.probes, at, p)[:min(len(j.probes)+1, probesOfEach)]
	}
}

// probeName is how a row is known if a client makes it anew.
func probeName(row ovsdb.Row) string {
	const longest = 80
	name := cmp.Or(dbfile.NameOf(row), ovn.Key(row, ovn.SubnetKey), row.Get("cidr").Text(), row.Get("chassis_name").Text())
	if len(name) > longest {
		return strings.ToValidUTF8(name[:longest], "")
	}
	return name
}

func sumOf(value ovsdb.Datum) uint32 { return crc32.ChecksumIEEE([]byte(value)) }

// IsMadeGood reports whether NB has again all that some probes say was taken, by an undo, a restore or a client's own work.
func IsMadeGood(nb *ovsdb.Database, probes []history.Probe) bool {
	return len(probes) > 0 && !slices.ContainsFunc(probes, func(p history.Probe) bool { return !isBack(nb, p) })
}

func isBack(nb *ovsdb.Database, p history.Probe) bool {
	id, _ := ovsdb.ParseUUID(p.Row) // then there is no such row
	row, exists := nb.Row(p.Table, id)
	switch {
	case p.Column != "" && !exists:
		return true
	case p.Member != "":
		return strings.Contains(string(row.Get(p.Column)), p.Member)
	case p.Column != "":
		return sumOf(row.Get(p.Column)) != p.Sum
	case exists || p.Name == "":
		return exists
	}
	for _, other := range nb.Rows(p.Table) {
		if probeName(other) == p.Name {
			return true
		}
	}
	return false
}
