package pcs

import (
	"fmt"
	"slices"
	"strings"
)

// Resource is the name of the databases' resource, as in TripleO.
const Resource = "ovndb_servers"

// Parent returns the name of the clone or bundle.
func (l *Lab) Parent() string {
	if l.Bundle != nil {
		return bundleName
	}
	return Resource + "-clone"
}

// Deploy creates the resource with TripleO's timeouts, and its VIP, using pcs.
func (l *Lab) Deploy() {
	l.t.Helper()
	const draft = "/run/draft.xml"
	if l.Bundle != nil {
		for _, node := range l.Nodes {
			l.Run("crm_attribute", "-N", node.Name, "-n", "ovn-dbs-role", "-v", "true")
		}
	}
	l.Run("sh", "-c", "cibadmin -Q >"+draft)
	edit := func(format string, args ...any) { l.Pcs("-f "+draft+" "+format, args...) }
	placement, meta := "promotable notify=true", "notify=true"
	definition := strings.Join(l.parameters(), " ") + " op start timeout=200s stop timeout=200s " +
		"monitor interval=10s role=Promoted timeout=60s monitor interval=30s role=Unpromoted timeout=60s"
	if l.Raft {
		placement, meta = "clone", ""
		definition = strings.Join(l.parameters(), " ") +
			" --no-default-ops op start timeout=200s stop timeout=200s monitor interval=10s timeout=60s"
	}
	if l.Bundle != nil {
		l.Run(append([]string{"pcs", "-f", draft}, l.bundleDefinition()...)...)
		edit("constraint location %s rule resource-discovery=exclusive score=0 ovn-dbs-role eq true", bundleName)
		placement = "meta " + meta + " container-attribute-target=host bundle " + bundleName
	}
	edit("resource create %s ocf:ovn:ovndb-servers %s %s", Resource, definition, placement)
	if !l.LoadBalancer && !l.Raft {
		edit("resource create vip ocf:heartbeat:IPaddr2 ip=%v cidr_netmask=%d nic=eth0", l.MasterIP(), l.MasterIP().BitLen())
		edit("constraint colocation add vip with Promoted %s", l.Parent())
		if l.VIPFirst {
			edit("constraint order start vip then promote %s", l.Parent())
		} else {
			edit("constraint order promote %s then start vip kind=Optional", l.Parent())
		}
	}
	l.Pcs("cluster cib-push %s --config", draft)
}

func (l *Lab) parameters() []string {
	if l.Raft {
		return append(l.tlsParameters(), "mode=raft", "manage_northd=yes", "raft_election_timer=2000")
	}
	address := l.MasterIP().String()
	if l.IPv6 {
		address = "[" + address + "]"
	}
	parameters := []string{"master_ip=" + address, "inactive_probe_interval=180000"}
	if !slices.Contains(l.Parameters, "manage_northd=no") {
		parameters = append(parameters, "manage_northd=yes")
	}
	if l.LoadBalancer {
		parameters = append(parameters, "listen_on_master_ip_only=no")
	}
	return slices.Concat(parameters, l.tlsParameters(), l.Parameters)
}

func (l *Lab) tlsParameters() (parameters []string) {
	for _, db := range []string{"nb", "sb"} {
		if l.TLS {
			parameters = append(parameters, strings.Fields(fmt.Sprintf(
				"%[1]s_master_protocol=ssl ovn_%[1]s_db_privkey=%[2]s ovn_%[1]s_db_cert=%[3]s ovn_%[1]s_db_cacert=%[4]s",
				db, keyPath, certPath, caPath))...)
		}
	}
	return parameters
}

// Populate deploys the resource, gives every node some ports, and returns the master.
func (l *Lab) Populate(ports int) *Node {
	l.t.Helper()
	l.Deploy()
	master := l.AwaitMaster()
	l.AddPorts(ports)
	l.AwaitPorts(ports)
	return master
}

// Disable stops the resource everywhere.
func (l *Lab) Disable() {
	l.t.Helper()
	l.Pcs("resource disable %s", l.Parent())
	l.AwaitStopped(l.Nodes...)
}

// Enable lets the resource start again.
func (l *Lab) Enable() {
	l.t.Helper()
	l.Pcs("resource enable %s", l.Parent())
}

// Standby moves everything off some nodes.
func (l *Lab) Standby(nodes ...*Node) {
	l.t.Helper()
	l.Pcs("node standby %s", names(nodes))
	l.AwaitStopped(nodes...)
}

// Unstandby undoes Standby.
func (l *Lab) Unstandby(nodes ...*Node) {
	l.t.Helper()
	l.Pcs("node unstandby %s", names(nodes))
}

// Move makes a node the master, and leaves no constraint behind.
func (l *Lab) Move(to *Node) {
	l.t.Helper()
	if l.AwaitMaster() == to {
		return
	}
	if l.Bundle != nil {
		// The crm_resource of Pacemaker 2.1.5 cannot move a bundle's promoted role.
		for _, other := range l.Others(to) {
			l.Run("crm_resource", "--ban", "-r", l.Parent(), "-N", other.Name)
		}
	} else {
		l.Run("crm_resource", "--move", "--promoted", "-r", l.Parent(), "-N", to.Name)
	}
	l.AwaitMaster(to)
	l.Run("crm_resource", "--clear", "-r", l.Parent())
}

func names(nodes []*Node) string { return strings.Trim(fmt.Sprint(nodes), "[]") }

// PlainWrapper only runs the agent.
var PlainWrapper = []byte("#!/bin/sh\nexec \"$@\"\n")

// AsPacemaker returns the command that runs an action on the node, or in its
// container, with the environment that Pacemaker gives. The wrapper is a static
// program that gets the agent's command line. Meta holds further "name=value" pairs.
func (n *Node) AsPacemaker(wrapper []byte, action string, meta ...string) []string {
	lab := n.lab
	lab.t.Helper()
	command, path, node := []string{"env"}, "/run/wrapper", n.Name
	meta = append(meta, "timeout=60000", fmt.Sprint("clone_max=", lab.Size))
	if !lab.Raft {
		meta = append(meta, "notify=true", "promoted_max=1")
	}
	if lab.Bundle == nil {
		n.WriteFile(path, wrapper, 0o755)
	} else {
		pid := n.Pids("pacemaker-remoted")[0]
		n.WriteFile("/proc/"+pid+"/root"+path, wrapper, 0o755)
		command = []string{"nsenter", "--target", pid, "--mount", "--uts", "--ipc", "--pid", "env"}
		node = guestOf(strings.TrimSpace(n.Run(lab.Bundle.Runtime(), "ps", "--format", "{{.Names}}")))
		meta = append(meta, "container_attribute_target=host", "physical_host="+n.Name)
	}
	command = append(command, "OCF_ROOT=/usr/lib/ocf", "OCF_RESOURCE_INSTANCE="+Resource, "OCF_RESOURCE_TYPE=ovndb-servers",
		"HA_LOGFILE=/var/log/pacemaker/pacemaker.log")
	for _, parameter := range lab.parameters() {
		command = append(command, "OCF_RESKEY_"+parameter)
	}
	for _, pair := range append(meta, "on_node="+node) {
		command = append(command, "OCF_RESKEY_CRM_meta_"+pair)
	}
	return append(command, path, AgentPath, action)
}
