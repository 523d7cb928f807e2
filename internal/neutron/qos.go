package neutron

import (
	"cmp"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// QoSTable is where NB has the limits and marks of QoS policies.
const QoSTable = "QoS"

// QoS is what one row there stands for. The row does not name its policy.
type QoS struct {
	// Owner is a port, a floating IP, or a router with a gateway.
	Owner     ID
	IsIngress bool
}

// QoSOf reports false of a row that has no key of Neutron's.
func QoSOf(table string, row ovsdb.Row) (QoS, bool) {
	if table != QoSTable {
		return QoS{}, false
	}
	owner := cmp.Or(ovn.Key(row, ovn.FloatingIPKey), ovn.Key(row, "neutron:router_id"), ovn.Key(row, "neutron:port_id"))
	return QoS{ID(owner), row.Get("direction").Text() == "to-lport"}, owner != ""
}

// AddQoS records that a policy which is in effect has a rule for some traffic.
func (inv *Inventory) AddQoS(q QoS) { inv.qos.add(q) }

// HasQoS reports whether a policy calls for the row. It needs the owner's ID to have been given to ReadSome.
func (inv *Inventory) HasQoS(q QoS) bool { return inv.qos.has(q) }
