package pcs

import (
	"fmt"
	"os"
	"strings"
)

// Where an OSP17 controller has the files that its containers share, and their configuration.
const (
	OSP17Dir       = "/var/lib/openvswitch/ovn"
	osp17ConfigDir = "/var/lib/config-data/ansible-generated/ovn"
	osp17Options   = "/etc/sysconfig/ovn_cluster"
)

// The containers of an OSP17 controller.
const (
	NBContainer     = "ovn_cluster_north_db_server"
	SBContainer     = "ovn_cluster_south_db_server"
	northdContainer = "ovn_cluster_northd"
)

// ConfigureOSP17 writes the options and the start scripts as TripleO does, with a last line for NB's script.
// The first node is the bootstrap node.
func (n *Node) ConfigureOSP17(lastLine string) {
	lab, file := n.lab, "# Ansible managed\n"
	for db, port := range map[string]int{"nb": NBPort, "sb": SBPort} {
		options := fmt.Sprintf("--db-X-create-insecure-remote=no --db-X-cluster-local-proto=tcp "+
			"--db-X-cluster-local-addr=%s --db-X-cluster-local-port=%d --db-X-addr=%[1]s --db-X-port=%[3]d",
			n.host(), port+2, port)
		if first := lab.Nodes[0]; n == first {
			options += " --db-X-election-timer=3000"
		} else {
			options += fmt.Sprintf(" --db-X-cluster-remote-proto=tcp --db-X-cluster-remote-addr=%s --db-X-cluster-remote-port=%d",
				first.host(), port+2)
		}
		file += fmt.Sprintf("OVN_%s_DB_OPTS=\"%s\"\n", strings.ToUpper(db), strings.ReplaceAll(options, "X", db))
		script := "#!/bin/bash\nargs=$*\nset -- " + Ctl + " --no-monitor\n" + strings.ReplaceAll(lastLine, "run_nb", "run_"+db) + "\n"
		n.WriteFile(osp17ConfigDir+"/scripts/start-"+db+"-db-server", []byte(script), 0o755)
	}
	nb := lab.Remotes(NBPort, lab.Nodes...)
	sb := lab.Remotes(SBPort, lab.Nodes...)
	file += fmt.Sprintf("OVN_NORTHD_OPTS=\"--ovnnb-db=%s --ovnsb-db=%s\"\n", nb, sb)
	n.WriteFile(osp17ConfigDir+osp17Options, []byte(file), 0o644)
}

// StartOSP17 starts the node's three containers. They share the host's network and one directory, and nothing else.
func (n *Node) StartOSP17(image Image) {
	n.lab.t.Helper()
	n.lab.must(os.MkdirAll(n.Path(OSP17Dir), 0o755))
	mounts := fmt.Sprintf("-v %s%s:%[2]s:ro -v %[1]s/scripts:/usr/local/bin:ro", osp17ConfigDir, osp17Options)
	for _, dir := range []string{"/etc/ovn", "/run/ovn", DBDir} {
		mounts += fmt.Sprintf(" -v %s:%s", OSP17Dir, dir)
	}
	for name, command := range map[string]string{
		NBContainer:     "start-nb-db-server $OVN_NB_DB_OPTS",
		SBContainer:     "start-sb-db-server $OVN_SB_DB_OPTS",
		northdContainer: "ovn-northd -vconsole:off $OVN_NORTHD_OPTS",
	} {
		run := fmt.Sprintf("podman run --replace --name %s --net=host --stop-timeout=90 %s %s bash -c", name, mounts, image)
		words := strings.Fields(run)
		n.spawn(append(words, ". "+osp17Options+"; exec "+command)...)
	}
}

// StopOSP17 stops the containers, as their units do.
func (n *Node) StopOSP17() {
	n.lab.t.Helper()
	n.Run("podman", "kill", northdContainer)
	n.Run("podman", "stop", NBContainer, SBContainer)
}
