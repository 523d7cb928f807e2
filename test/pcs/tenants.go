package pcs

import (
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const switchesPerRouter = 5

// Tenants returns what Neutron would write for some switches, counted from first:
// an ACL, a router port and ports with addresses on each, and a router for every
// five. Each switch has that many ports, and one binding more.
func Tenants(first, switches, portsEach int) (operations []ovsdb.Operation) {
	var routerPorts [][2]string
	for s := first; s < first+switches; s++ {
		subnet := fmt.Sprintf("10.%d.%d", s>>8, s&255)
		name, routerPort, acl := fmt.Sprint("s", s), fmt.Sprint("rp", s), fmt.Sprint("acl", s)
		members := [][2]string{ovsdb.Named(name + "r")}
		operations = append(operations,
			ovsdb.Insert("ACL", acl, ovsdb.Columns{
				"direction": "to-lport", "priority": 1002, "match": "ip4.src == " + subnet + ".0/24", "action": "allow-related",
			}),
			ovsdb.Insert("Logical_Router_Port", routerPort, ovsdb.Columns{
				"name": routerPort, "mac": fmt.Sprintf("fa:16:3f:00:%02x:%02x", s>>8, s&255), "networks": subnet + ".254/24",
			}),
			ovsdb.Insert("Logical_Switch_Port", name+"r", ovsdb.Columns{
				"name": name + "r", "type": "router", "addresses": "router", "options": ovsdb.Map("router-port", routerPort),
			}))
		for i := 1; i < portsEach; i++ {
			port, address := fmt.Sprintf("p%d_%d", s, i), fmt.Sprintf("fa:16:3e:%02x:%02x:%02x %s.%[3]d", s>>8, s&255, i, subnet)
			operations = append(operations, ovsdb.Insert("Logical_Switch_Port", port, ovsdb.Columns{"name": port, "addresses": address}))
			members = append(members, ovsdb.Named(port))
		}
		logicalSwitch := ovsdb.Columns{"name": name, "ports": []any{"set", members}, "acls": ovsdb.Named(acl)}
		operations = append(operations, ovsdb.Insert("Logical_Switch", name, logicalSwitch))
		if routerPorts = append(routerPorts, ovsdb.Named(routerPort)); len(routerPorts) == switchesPerRouter || s == first+switches-1 {
			router := ovsdb.Columns{"name": "r" + name, "ports": []any{"set", routerPorts}}
			operations = append(operations, ovsdb.Insert("Logical_Router", "r"+name, router))
			routerPorts = nil
		}
	}
	return operations
}
