package pcs_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// The names that the manual's examples use.
const (
	floating  = pcs.Image("cluster.common.tag/ovn-northd:pcmklatest")
	vendorOld = pcs.Image("registry.example/ovn-northd:16.2.5")
	vendorNew = pcs.Image("registry.example/ovn-northd:16.2.6")
)

// overcloud plays what TripleO's templates, Puppet and playbooks do to the bundle.
type overcloud struct {
	*pcs.Lab
	t testing.TB
}

// deployOvercloud is newOvercloud for a test that runs beside others.
func deployOvercloud(t *testing.T, size int, bundle pcs.Bundle) overcloud {
	t.Parallel()
	return newOvercloud(t, size, bundle)
}

// newOvercloud returns a populated bundle on the floating tag. Each node also has the vendor's two images.
func newOvercloud(t testing.TB, size int, bundle pcs.Bundle) overcloud {
	o := overcloud{pcs.New(t, equip(t, pcs.Options{Size: size, Agent: pcs.ShellAgent, Bundle: &bundle})), t}
	for _, node := range o.Nodes {
		node.Tag(bundle.Image, vendorOld)
		node.Tag(pcs.ShellImage2, vendorNew)
		node.Run(o.Bundle.Runtime(), "tag", string(vendorOld), string(floating))
		node.Run("crm_attribute", "-N", node.Name, "-n", "ovn-dbs-role", "-v", "true")
	}
	o.edit(
		"resource bundle create ovn-dbs-bundle container "+bundle.Runtime()+" "+o.bundleSettings("storage-map"),
		"constraint location ovn-dbs-bundle rule resource-discovery=exclusive score=0 ovn-dbs-role eq true",
		"resource create ovndb_servers ocf:ovn:ovndb-servers "+o.resourceSettings()+" bundle ovn-dbs-bundle",
		fmt.Sprintf("resource create vip ocf:heartbeat:IPaddr2 ip=%v cidr_netmask=32 nic=eth0 "+
			"meta resource-stickiness=INFINITY", o.MasterIP()),
		"constraint location vip rule resource-discovery=exclusive score=0 ovn-dbs-role eq true",
		"constraint colocation add vip with Promoted ovn-dbs-bundle",
		"constraint order promote ovn-dbs-bundle then start vip kind=Optional")
	o.AwaitMaster()
	o.AddPorts(overcloudSize)
	o.AwaitPorts(overcloudSize)
	return o
}

const overcloudSize = 200

// bundleSettings maps one host directory to each place where some OVN looks.
func (o overcloud) bundleSettings(addMap string) string {
	settings := fmt.Sprintf("image=%s replicas=%d promoted-max=1 network=host options=--user=root "+
		"run-command=/usr/sbin/pacemaker-remoted", floating, o.Size)
	for i, target := range []string{pcs.DBDir, "/etc/ovn", "/run/ovn", "/etc/openvswitch", "/run/openvswitch"} {
		settings += fmt.Sprintf(" %s id=ovn-dbs-%d source-dir=%s target-dir=%s options=rw", addMap, i, pcs.DBDir, target)
	}
	return settings + " network control-port=3125"
}

func (o overcloud) resourceSettings() string {
	return fmt.Sprintf("master_ip=%v nb_master_port=6641 sb_master_port=6642 manage_northd=yes "+
		"inactive_probe_interval=180000 listen_on_master_ip_only=yes "+
		"meta notify=true container-attribute-target=host op start timeout=200s stop timeout=200s "+
		"monitor interval=10s role=Promoted timeout=60s monitor interval=30s role=Unpromoted timeout=60s", o.MasterIP())
}

// edit applies pcs commands to a copy of the CIB, and pushes the difference.
func (o overcloud) edit(commands ...string) {
	o.Run("sh", "-c", "cibadmin -Q | tee /run/before.xml >/run/after.xml")
	for _, command := range commands {
		o.Pcs("-f /run/after.xml --force %s", command)
	}
	o.Pcs("cluster cib-push /run/after.xml diff-against=/run/before.xml")
}

// runPuppet is deep_compare: the bundle loses every storage map and gets the templates', and the resource is updated.
func (o overcloud) runPuppet() {
	prune := "resource bundle update ovn-dbs-bundle"
	for _, id := range regexp.MustCompile(`<storage-mapping [^>]*\bid="([^"]+)"`).FindAllStringSubmatch(o.Run("cibadmin", "-Q"), -1) {
		prune += " storage-map remove " + id[1]
	}
	o.edit(prune, "resource bundle update ovn-dbs-bundle container "+o.bundleSettings("storage-map add"),
		"resource update ovndb_servers "+o.resourceSettings())
	o.AwaitMaster()
}

// minorUpdate is one controller's turn. The image has been pulled.
func (o overcloud) minorUpdate(node *pcs.Node, image pcs.Image) {
	o.t.Logf("minor update of %s", node)
	node.Run("sh", "-ec", "pcs resource cleanup ovn-dbs-bundle; pcs resource ban ovn-dbs-bundle "+node.Name)
	stopCluster(node)
	if o.Bundle.Docker {
		// OSP13 deletes the old image, under all its names.
		node.Run("docker", "rmi", "-f", strings.TrimSpace(node.Run("docker", "images", "-q", string(floating))))
	}
	node.Run(o.Bundle.Runtime(), "tag", string(image), string(floating))
	startCluster(o.Lab, node)
	node.Run("sh", "-ec", "pcs resource cleanup ovn-dbs-bundle; pcs resource clear ovn-dbs-bundle")
	named := regexp.MustCompile(`image=(\S+)`).FindStringSubmatch(o.Pcs("resource config ovn-dbs-bundle"))
	if named[1] != string(floating) {
		o.Pcs("resource bundle update ovn-dbs-bundle container image=%s", floating)
	}
}

// sourceOfUpgrade stops the cluster node by node, as the upgrade from OSP13 does, and returns the node
// whose data it takes: the last one after the first whose ovnnb-active.conf does not name the VIP.
func (o overcloud) sourceOfUpgrade() (source *pcs.Node) {
	for _, node := range o.Nodes {
		if node.IsOn() {
			node.Shutdown()
		}
	}
	for _, node := range o.Nodes {
		if conf := o.activeConf(node); node.Number > 1 && !strings.Contains(conf, o.MasterIP().String()) {
			source = node
		}
	}
	return source
}

func (o overcloud) activeConf(node *pcs.Node) string {
	text, _ := os.ReadFile(node.Path(pcs.DBDir + "/ovnnb-active.conf")) // a master has none
	return string(text)
}

// stopCluster and startCluster stand for "pcs cluster stop" and "start", which need systemd.
func stopCluster(node *pcs.Node) {
	pids := node.Pids("pacemakerd")
	node.Signal("TERM", pids...)
	node.AwaitExit(pids...)
}

func startCluster(lab *pcs.Lab, node *pcs.Node) {
	node.Run("sh", "-c", "PCMK_logfacility=none PCMK_logfile=/var/log/pacemaker/pacemaker.log "+
		"setsid pacemakerd </dev/null >/dev/null 2>&1 &")
	lab.Boot(node)
}

// containers identifies the containers that run on some nodes.
func containers(nodes ...*pcs.Node) (pids [][]string) {
	for _, node := range nodes {
		pids = append(pids, node.Pids("pacemaker-remoted"))
	}
	return pids
}

// typeOn runs a line of the manual on some nodes in turn, answers yes, and returns the last output.
func typeOn(t testing.TB, line string, nodes ...*pcs.Node) (out string) {
	t.Helper()
	for _, node := range nodes {
		var err error
		out, err = node.TryWith(strings.NewReader("yes\n"), "sh", "-c", line)
		require.NoError(t, err)
		t.Logf("%s $ %s\n%s", node, line, out)
	}
	return out
}

// awaitHealthy types a line that shows the status, until that is healthy.
func awaitHealthy(lab *pcs.Lab, node *pcs.Node, line string) {
	lab.Await("a healthy status", func() error {
		_, err := node.Try("sh", "-c", line)
		return err
	})
}

func masterLast(lab *pcs.Lab) []*pcs.Node {
	master := lab.AwaitMaster()
	return append(lab.Others(master), master)
}
