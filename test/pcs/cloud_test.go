//go:build campaign

package pcs_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// project is one tenant of a real Neutron: two networks behind a router, with a floating IP.
type project struct {
	t         *testing.T
	lab       *pcs.Lab
	cloud     *pcs.Cloud
	public    any
	networks  []pcs.Network
	instances []pcs.Instance
	// pingers has one ping within a network, and one through the router.
	pingers []*pcs.Pinger
}

var neutronRelease = flag.String("neutron", "bookworm", "the Debian release whose Neutron is run: bookworm or trixie")

var cloudRootfs = sync.OnceValues(func() (string, error) { return pcs.BuildCloudRootfs(*neutronRelease) })

func startProject(t *testing.T, options pcs.Options) *project {
	options = prepare(t, options)
	rootfs, err := cloudRootfs()
	require.NoError(t, err)
	lab := pcs.New(t, options)
	lab.Deploy()
	cloud := lab.StartCloud(rootfs)
	p := &project{t: t, lab: lab, cloud: cloud}
	public := cloud.Create("network", pcs.Fields{"router:external": true})["id"]
	cloud.Create("subnet", pcs.Fields{"network_id": public, "ip_version": 4, "cidr": "203.0.113.0/24", "enable_dhcp": false})
	router := cloud.Create("router", pcs.Fields{"external_gateway_info": pcs.Fields{"network_id": public}})
	p.public = public
	p.networks = []pcs.Network{cloud.AddNetwork(router, 1), cloud.AddNetwork(router, 2)}
	for range 6 {
		p.boot()
	}
	cloud.Create("floatingip", pcs.Fields{"floating_network_id": public, "port_id": p.instances[3].Port})
	p.awaitWorking()
	p.pingers = []*pcs.Pinger{p.instances[0].StartPinger(p.instances[2]), p.instances[0].StartPinger(p.instances[1])}
	return p
}

func (p *project) boot() {
	p.instances = append(p.instances, p.cloud.Boot(p.networks[len(p.instances)%len(p.networks)]))
}

func (p *project) awaitWorking() {
	p.t.Helper()
	for _, other := range p.instances[1:] {
		p.lab.Await("a ping from "+other.Name, func() error { return other.Ping(p.instances[0]) })
	}
	p.cloud.AwaitActive()
}

// lostThrough returns the longest time without a reply to a ping since the last call. An instance
// that boots first shows that Neutron and ovn-controller have found the master
// and taken in its databases, which is when wrong ones would break the flows.
func (p *project) lostThrough(event string) (longest time.Duration) {
	p.t.Helper()
	p.boot()
	p.awaitWorking()
	sent, lost := 0, 0
	for _, pinger := range p.pingers {
		s, l, silence := pinger.Count()
		sent, lost, longest = sent+s, lost+l, max(longest, silence)
	}
	p.t.Logf("%s: %d of %d pings were lost, for at most %v", event, lost, sent, longest)
	return longest
}

// neutronsRows returns the UUIDs in each of the NB tables that the project fills,
// and the router ports' networks, which the sync tool does not compare.
func neutronsRows(t *testing.T, node *pcs.Node) map[string][]string {
	tables := map[string][]string{}
	for _, table := range []string{
		"Logical_Switch", "Logical_Switch_Port", "Logical_Router", "Logical_Router_Port", "Logical_Router_Static_Route",
		"NAT", "Port_Group", "ACL", "DHCP_Options",
	} {
		rows, err := node.Rows(pcs.NB, table, "_version")
		require.NoError(t, err)
		assert.NotEmpty(t, rows, table)
		tables[table] = slices.Sorted(maps.Keys(rows))
	}
	networks, err := node.Rows(pcs.NB, "Logical_Router_Port", "networks")
	require.NoError(t, err)
	tables["networks"] = slices.Sorted(maps.Values(networks))
	assert.Contains(t, tables["networks"], "10.0.1.1/24")
	return tables
}

// assertUndone expects the same UUIDs, unless Neutron has made some rows anew.
func assertUndone(t *testing.T, before map[string][]string, node *pcs.Node, output string) {
	after := neutronsRows(t, node)
	for table, rows := range before {
		if assert.Len(t, after[table], len(rows), table); !strings.Contains(output, "replaced: ") || table == "networks" {
			assert.Equal(t, rows, after[table], table)
		}
	}
}

// awaitSamePorts waits until every node has the master's ports.
func awaitSamePorts(lab *pcs.Lab) {
	master := lab.AwaitMaster()
	for _, follower := range lab.Others(master) {
		lab.Await(follower.Name+" to follow", func() error {
			want, err := master.Ports()
			got, failure := follower.Ports()
			if err = errors.Join(err, failure); err == nil && !maps.Equal(want, got) {
				err = fmt.Errorf("it has %d ports, and the master %d", len(got), len(want))
			}
			return err
		})
	}
}

func TestNeutronsInstancesPingThroughUpdatesFailuresAndAWipe(t *testing.T) {
	p := startProject(t, pcs.Options{Bundle: &pcs.Bundle{Image: pcs.Image1, OnHost: true}})
	lab, cloud := p.lab, p.cloud
	assert.Empty(t, cloud.Differences())
	oracle, checkAlerts := watchAlerts(t, lab)
	assert.Zero(t, p.lostThrough("at rest"))

	oracle.During(crashAlerts, p.changeMasters)
	oracle.During(append(alertsOfAWipe(false), "OVNDBFrequentFailovers"), func() {
		p.wipeWithoutTheBrake()
		p.sufferFaults("a switchover", func() { lab.Move(lab.Others(lab.AwaitMaster())[0]) })
	})
	oracle.During(alertsOfNewControllers, p.loseEveryController)
	oracle.During([]pcs.Alert{"OVNDBPossibleLoss"}, func() {
		p.tearDownALargerTenant()
		p.acceptOpenLosses()
	})
	checkAlerts()
}

var alertsOfNewControllers = slices.Concat(crashAlerts, []pcs.Alert{"OVNDBRaftElections", "OVNDBRaftNoQuorum"})

// acceptOpenLosses is an operator's answer to the warning of a teardown, on a host that cannot ask Neutron.
func (p *project) acceptOpenLosses() {
	for _, open := range regexp.MustCompile(`(?m)^(\w{8}) +open `).FindAllStringSubmatch(p.lab.Run("ovndb-ocf", "losses"), -1) {
		p.lab.Run("ovndb-ocf", "accept", "--loss", open[1], "--yes")
	}
}

func (p *project) changeMasters() {
	t, lab, cloud := p.t, p.lab, p.cloud
	lab.Retag(pcs.Image2)
	master := lab.AwaitMaster()
	assert.Zero(t, p.lostThrough("a retag"))

	lab.Move(lab.Others(master)[0])
	master = lab.AwaitMaster()
	assert.Zero(t, p.lostThrough("a switchover"))
	assertUneventful(t, lab)

	master.PowerOff()
	lab.AwaitMaster(lab.Others(master)...)
	p.lostThrough("a power loss of the master")
	lab.Boot(master)
	awaitSamePorts(lab)
	assert.Empty(t, cloud.Differences())
}

func (p *project) wipeWithoutTheBrake() {
	t, lab, cloud, master := p.t, p.lab, p.cloud, p.lab.AwaitMaster()
	before := neutronsRows(t, master)
	master.Run("ovndb-ocf", "brake", "off")
	cloud.Wipe()
	ports, err := master.Ports()
	require.NoError(t, err)
	assert.Empty(t, ports)
	lab.Await("pings to fail", func() error {
		if p.instances[2].Ping(p.instances[0]) == nil {
			return errors.New("one passes")
		}
		return nil
	})
	differences := cloud.Differences()
	assert.NotEmpty(t, differences)
	t.Logf("after the wipe, the sync tool finds %d differences", len(differences))
	lab.Await("status to name the loss", func() error { return expect(`(?m)^collapse: `)(master.Try("ovndb-ocf", "status")) })

	cloud.AwaitMaintenance()
	start := time.Now()
	undone := typeSection(t, master, "recovering.md", "Undo the last loss")
	assert.Contains(t, undone, "replaced: Logical_Switch")
	p.awaitWorking()
	t.Logf("every instance answers, and is ACTIVE, %v after the recovery began", time.Since(start).Round(time.Second))
	assertUndone(t, before, master, undone)
	assert.Empty(t, cloud.Differences())
	p.lostThrough("the wipe and the recovery")
	lab.Await("a healthy status", func() error { return expect(`(?m)^healthy`)(master.Try("ovndb-ocf", "status")) })
	awaitSamePorts(lab)

	master.Run("ovndb-ocf", "brake", "default")
}
