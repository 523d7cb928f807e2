// Package ovn knows OVN's directories, its databases and their tables.
package ovn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

// DB is one of OVN's databases.
type DB int

// The databases. Those of the interconnect are a second pair, which runs only under Raft.
const (
	NB DB = iota
	SB
	ICNB
	ICSB
)

// Both lists a cloud's own databases, and All adds those of the interconnect.
var (
	Both = Pair[DB]{NB, SB}
	All  = []DB{NB, SB, ICNB, ICSB}
)

// Pair holds a value for each Side.
type Pair[T any] [2]T

func (db DB) String() string { return [...]string{"NB", "SB", "IC-NB", "IC-SB"}[db] }

// Name returns the name in the database's schema.
func (db DB) Name() string {
	return [...]string{"OVN_Northbound", "OVN_Southbound", "OVN_IC_Northbound", "OVN_IC_Southbound"}[db]
}

// Named finds a database by the name in its schema or by its short one, in any case.
func Named(name string) (db DB, found bool) {
	name = strings.TrimSpace(name)
	i := slices.IndexFunc(All, func(db DB) bool {
		return strings.EqualFold(name, db.Name()) || strings.EqualFold(strings.ReplaceAll(name, "_", "-"), db.Short())
	})
	return DB(max(i, 0)), i >= 0
}

// Stem begins the names of the database's file, sockets and pid file.
func (db DB) Stem() string {
	return [...]string{"ovnnb", "ovnsb", "ovn_ic_nb", "ovn_ic_sb"}[db] + "_db"
}

// FileName returns the name of the database's file.
func (db DB) FileName() string { return db.Stem() + ".db" }

// Short returns "nb", "ic-sb" and so on, as in options.
func (db DB) Short() string { return strings.ToLower(db.String()) }

// Global returns the table whose one row gives the database its lineage.
func (db DB) Global() string {
	return [...]string{"NB_Global", "SB_Global", "IC_NB_Global", "IC_SB_Global"}[db]
}

// Other returns the database that this one is paired with.
func (db DB) Other() DB { return db ^ 1 }

// Side returns the database's place in its pair, which is NB or SB.
func (db DB) Side() DB { return db & 1 }

// IsInterconnect reports whether it is IC-NB or IC-SB.
func (db DB) IsInterconnect() bool { return db > SB }

// In returns the database on the same side of a cloud's own pair, or of the interconnect's.
func (db DB) In(interconnect bool) DB {
	if interconnect {
		return db.Side() + ICNB
	}
	return db.Side()
}

// ConnectionsRemote makes a server listen on the targets of its Connection
// rows, with their probes and roles. A plain remote would have no RBAC.
func (db DB) ConnectionsRemote() string {
	return "db:" + db.Name() + "," + db.Global() + ",connections"
}

// OnBoth runs a step for NB and SB at the same time.
func OnBoth(step func(DB) error) error {
	on := func(db DB) func() error {
		return func() error {
			if err := step(db); err != nil {
				return fmt.Errorf("%v: %w", db, err)
			}
			return nil
		}
	}
	return parallel.Do(on(NB), on(SB))
}

// OnChosen is OnBoth for some of them.
func OnChosen(chosen Pair[bool], step func(DB) error) error {
	return OnBoth(func(db DB) error {
		if !chosen[db] {
			return nil
		}
		return step(db)
	})
}

// CountsOf asks for the size of each table that is counted.
func CountsOf(count func(db DB, table string) int) guard.Counts {
	return guard.Counts{
		Switches: count(NB, "Logical_Switch"), Routers: count(NB, "Logical_Router"), Ports: count(NB, "Logical_Switch_Port"),
		Datapaths: count(SB, "Datapath_Binding"), Bindings: count(SB, "Port_Binding"),
		Services: guard.Services{
			ACLs: count(NB, "ACL"), PortGroups: count(NB, "Port_Group"), DHCPOptions: count(NB, "DHCP_Options"),
			NAT: count(NB, "NAT"), LoadBalancers: count(NB, "Load_Balancer"),
		},
	}
}

// CountsIn returns the counts of any database. Some of NB's tables have a namesake in SB.
func CountsIn(rows *ovsdb.Database) guard.Counts {
	db, _ := Named(rows.Schema.Name)
	return db.Counts(rows.Count)
}

// Counts returns one database's share of a copy's counts. IC-NB's switches are its transit switches.
func (db DB) Counts(count func(table string) int) guard.Counts {
	if db == ICNB {
		return guard.Counts{Switches: count("Transit_Switch")}
	}
	return CountsOf(func(of DB, table string) int {
		if of != db.Side() {
			return 0
		}
		return count(table)
	})
}

// Share returns one database's share of a copy: its lineage and its counts.
func (db DB) Share(c guard.Copy) (guard.Lineage, guard.Counts) {
	if db.IsInterconnect() != c.Interconnect {
		return "", guard.Counts{}
	} else if db.Side() == NB {
		return c.Lineages.NB, guard.Counts{
			Switches: c.Counts.Switches, Routers: c.Counts.Routers, Ports: c.Counts.Ports, Services: c.Counts.Services,
		}
	}
	return c.Lineages.SB, guard.Counts{Datapaths: c.Counts.Datapaths, Bindings: c.Counts.Bindings}
}
