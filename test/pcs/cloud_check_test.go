//go:build campaign

package pcs_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

// checked is a project whose operator runs "neutron check", and nothing mends.
type checked struct {
	*project
	node *pcs.Node
}

func (c checked) check(flags ...string) (string, error) {
	return c.node.Try(append([]string{"ovndb-ocf", "neutron", "check"}, flags...)...)
}

func (c checked) awaitAgreement() {
	c.t.Helper()
	c.lab.Await("NB to agree with Neutron", func() error { return expect(`^ok: [^\n]*\n$`)(c.check()) })
}

// awaitUnasked expects the host to find a fault by itself. The last one's result may still stand, so it waits for a new one.
func (c checked) awaitUnasked(fault string) {
	c.t.Helper()
	began := time.Now()
	checkedAt := regexp.MustCompile(`(?m)^ovndb_neutron_checked_timestamp_seconds (\d+)$`)
	c.lab.Await("the host to find "+fault, func() error {
		time.Sleep(2 * time.Second)
		metrics := c.node.Run("ovndb-ocf", "metrics")
		if at := checkedAt.FindStringSubmatch(metrics); at == nil || at[1] <= fmt.Sprint(began.Unix()) {
			return errors.New("it has not compared since")
		}
		return expect(`(?m)^ovndb_neutron_differences\S+ [1-9]`)(metrics, nil)
	})
	c.t.Logf("%s: the host has found it after %.0f s", fault, time.Since(began).Seconds())
	assert.Less(c.t, time.Since(began), 5*time.Minute)
}

var printedCommand = regexp.MustCompile(`(?m)^    (.*)$`)

// cure expects a check to print a pattern, and runs its commands as they are printed.
func (c checked) cure(fault, pattern string, flags ...string) {
	c.t.Helper()
	var out string
	if len(flags) == 0 {
		c.awaitUnasked(fault)
	}
	began := time.Now()
	c.lab.Await("the check to find "+fault, func() (err error) {
		out, err = c.check(flags...)
		return expect(pattern)(out, err)
	})
	found := time.Since(began)
	assert.NotContains(c.t, out, pcs.SQLPassword)
	for _, line := range printedCommand.FindAllStringSubmatch(out, -1) {
		if strings.HasPrefix(line[1], "ovndb-ocf ") {
			_, err := c.node.TryWith(strings.NewReader("yes\n"), "sh", "-c", line[1])
			require.NoError(c.t, err, out)
		} else {
			c.cloud.AsAdmin(line[1])
		}
	}
	c.awaitAgreement()
	c.t.Logf("%s: found in %.0f s, and cured in %.0f s more:\n%s", fault, found.Seconds(), (time.Since(began) - found).Seconds(), out)
}

func (c checked) awaitNoPing(from pcs.Instance) {
	c.t.Helper()
	c.lab.Await("the disabled port to pass no traffic", func() error {
		if from.Ping(c.instances[0]) == nil {
			return errors.New("a ping passes")
		}
		return nil
	})
}

// workUnusually makes what has no row in NB, or one that it shares, and deletes some of it.
func (c checked) workUnusually() {
	cloud := c.cloud
	network := cloud.Create("network", pcs.Fields{"provider:network_type": "flat", "provider:physical_network": "physnet"})["id"]
	cloud.Create("subnet", pcs.Fields{
		"network_id": network, "ip_version": 6, "cidr": "fd00:1::/64", "ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac",
	})
	subnet := cloud.Create("subnet", pcs.Fields{"network_id": network, "ip_version": 4, "cidr": "10.1.0.0/24"})["id"]
	options := []pcs.Fields{{"opt_name": "tftp-server", "opt_value": "10.1.0.9"}}
	port := cloud.Create("port", pcs.Fields{"network_id": network, "extra_dhcp_opts": options})["id"]
	cloud.Create("port", pcs.Fields{"network_id": c.networks[0].ID, "extra_dhcp_opts": options})
	cloud.Update("subnet", subnet, pcs.Fields{"enable_dhcp": false})
	cloud.Delete("port", port)

	group := cloud.Create("security_group", pcs.Fields{"name": "web"})["id"]
	for _, protocol := range []string{"tcp", "icmp", "gre"} {
		var rules []any
		for _, prefix := range []string{"192.0.2.1/24", "192.0.2.2/24"} {
			rule := pcs.Fields{"security_group_id": group, "direction": "ingress", "protocol": protocol, "remote_ip_prefix": prefix}
			if protocol != "gre" {
				rule["port_range_min"], rule["port_range_max"] = 3, 4
			}
			rules = append(rules, cloud.Create("security_group_rule", rule)["id"])
		}
		cloud.Delete("security_group_rule", rules[0])
	}
	cloud.Delete("security_group", cloud.Create("security_group", pcs.Fields{"name": "brief"})["id"])
	cloud.Create("address_group", pcs.Fields{"addresses": []string{"192.0.2.0/24"}})

	ip := cloud.Create("floatingip", pcs.Fields{"floating_network_id": c.public, "port_id": c.instances[4].Port})["id"]
	cloud.Update("floatingip", ip, pcs.Fields{"port_id": c.instances[5].Port})
	cloud.Update("floatingip", ip, pcs.Fields{"port_id": nil})
	cloud.Forward(ip, c.instances[4], pcs.Fields{"external_port": 80, "internal_port": 80})
	cloud.Forward(ip, c.instances[4], pcs.Fields{"external_port_range": "8000:8002", "internal_port_range": "8000:8002"})
	router := cloud.Create("router", pcs.Fields{"external_gateway_info": pcs.Fields{"network_id": c.public}})
	cloud.Detach(router, cloud.AddNetwork(router, 3))
	cloud.Delete("router", router["id"])
}

func (c checked) expectNothingWhile(work func()) {
	ctx, stop := context.WithCancel(c.t.Context())
	var checks sync.WaitGroup
	defer checks.Wait()
	defer stop()
	checks.Go(func() {
		count := 0
		for ; ctx.Err() == nil; count++ {
			_, err := c.check()
			assert.NoError(c.t, err)
			time.Sleep(200 * time.Millisecond)
		}
		c.t.Logf("%d checks ran while tenants worked", count)
	})
	work()
}

func TestNeutronCheckFindsEachFaultAndItsCureEndsIt(t *testing.T) {
	// Neutron's maintenance task runs every five minutes.
	p := startProject(t, pcs.Options{Size: 1, NoFencing: true, Patience: 7 * time.Minute})
	c, cloud := checked{p, p.lab.AwaitMaster()}, p.cloud
	remote, err := remoteProgram()
	require.NoError(t, err)
	cloud.Connect(remote, "--no-mend")
	c.expectNothingWhile(c.workUnusually)
	c.awaitAgreement()
	router := fmt.Sprint("neutron-", cloud.List("router", "lab")[0]["id"])
	deleteFloatingIP := "ovn-nbctl lr-nat-del " + router + " dnat_and_snat"

	cloud.AsAdmin("ovn-nbctl lr-del " + router)
	c.cure("a deleted router", `(?s)missing: router \S+; project lab.*ovndb-ocf undo `)
	cloud.AsAdmin(fmt.Sprint("ovn-nbctl ls-del neutron-", p.networks[1].ID))
	// Neutron's maintenance task may make the switch anew meanwhile, without its ports.
	c.cure("a deleted switch", `(?s)missing: port .*ovndb-ocf undo `)
	cloud.AsAdmin(deleteFloatingIP)
	c.cure("a deleted floating IP", `(?s)missing: floating IP .*ovndb-ocf undo `)
	p.awaitWorking()

	disabled, before := p.instances[2], time.Now().Format(time.RFC3339Nano)
	cloud.Update("port", disabled.Port, pcs.Fields{"admin_state_up": false, "description": `it's "$mine"`})
	c.awaitNoPing(disabled)
	c.node.Run("ovndb-ocf", "restore", "--at", before, "--yes")
	p.lab.Await("the disabled port to pass traffic again", func() error { return disabled.Ping(p.instances[0]) })
	c.cure("a restored NB", `(?s)behind: port .*openstack port set `)
	c.awaitNoPing(disabled)
	assert.Equal(t, `it's "$mine"`+"\n", cloud.AsAdmin(fmt.Sprint("openstack port show -f value -c description ", disabled.Port)))

	forget := func(port pcs.Instance) {
		restore := cloud.BackUpSQL()
		for i := range 5 {
			cloud.Update("port", port.Port, pcs.Fields{"name": fmt.Sprint("name", i)})
		}
		cloud.Create("network", pcs.Fields{})
		restore()
	}
	expectUpdateToWork := func(port pcs.Instance) {
		cloud.Update("port", port.Port, pcs.Fields{"admin_state_up": false})
		c.awaitNoPing(port)
	}
	// If the task wrote after the restore, no past state of NB would match Neutron, and the check would advise another cure.
	cloud.AwaitIdleMaintenance()
	forget(p.instances[4])
	c.cure("a restored Neutron", `(?s)looks restored.*ahead: port .*ovndb-ocf restore --at `)
	p.lab.Await("Neutron to write to NB again", func() error {
		cloud.Update("network", p.networks[0].ID, pcs.Fields{"name": fmt.Sprint("net", cloud.Changes)})
		return expect(fmt.Sprint("net", cloud.Changes-1))(cloud.AsAdmin("ovn-nbctl list Logical_Switch"), nil)
	})
	expectUpdateToWork(p.instances[4])

	t.Log("on a node that has no journal")
	c.node.Run("mkdir", "/run/no-journal")
	cureWithoutJournal := func(fault, pattern string) {
		// The database's own file has its past until it is compacted.
		c.node.Run("ovs-appctl", "-t", "/var/run/ovn/ovnnb_db.ctl", "ovsdb-server/compact")
		c.cure(fault, pattern, "--dir", "/run/no-journal")
	}
	c.node.Run("ovndb-ocf", "brake", "off")
	forget(p.instances[5])
	cureWithoutJournal("a restored Neutron", `(?s)looks restored.*ovn-nbctl .*ahead: port .*openstack port set `)
	expectUpdateToWork(p.instances[5])
	cloud.AsAdmin(deleteFloatingIP)
	cureWithoutJournal("a deleted floating IP", `(?s)missing: floating IP .*openstack floating ip set `)
	cloud.AsAdmin(fmt.Sprint("ovn-nbctl ls-del neutron-", p.networks[1].ID))
	cureWithoutJournal("a deleted switch", `(?s)missing: network .*openstack network set --tag `)
}

// BenchmarkCostOfNeutronCheck fails unless a check of 22,000 ports takes under 5 s, 200 MB, and a tenth of the sync tool's time.
func BenchmarkCostOfNeutronCheck(b *testing.B) {
	const networks, portsEach = 10, 2200
	options := equip(b, pcs.Options{Size: 1, NoFencing: true, Patience: 10 * time.Minute})
	rootfs, err := cloudRootfs()
	require.NoError(b, err)
	remote, err := remoteProgram()
	require.NoError(b, err)
	lab := pcs.New(b, options)
	lab.Deploy()
	cloud := lab.StartCloud(rootfs)
	var ports []pcs.Fields
	for i := range networks {
		project := fmt.Sprint("project", i)
		network := cloud.Create("network", pcs.Fields{"project_id": project})["id"]
		cloud.Create("subnet", pcs.Fields{"project_id": project, "network_id": network, "ip_version": 4, "cidr": "10.0.0.0/16"})
		port := pcs.Fields{
			"project_id": project, "network_id": network, "device_owner": "compute:nova", "device_id": network,
			"fixed_ips": []pcs.Fields{{"ip_address": "10.0.250.250"}},
		}
		ports = append(ports, cloud.Create("port", port))
	}
	node := lab.AwaitMaster()
	cloud.StopNeutron()
	// northd would spend minutes on the flows, and neither tool reads those.
	node.Run("ovn-appctl", "-t", "ovn-northd", "pause")
	for i, port := range ports {
		cloud.ClonePort(port, i*portsEach, portsEach-1)
	}
	cloud.Connect(remote, "--no-mend")
	b.Log(node.Run("ovndb-ocf", "neutron", "check"))

	timer, err := stopwatch()
	require.NoError(b, err)
	program, err := os.ReadFile(timer)
	require.NoError(b, err)
	node.WriteFile("/usr/local/bin/stopwatch", program, 0o755)
	ours := inTurn(5, func() sample { return parseSample(b, node.Run("stopwatch", "ovndb-ocf", "neutron", "check"), 0) })[0]
	b.Logf("neutron check of %d ports: %v", networks*portsEach, ours)
	began := time.Now()
	assert.Empty(b, cloud.Differences())
	theirs := time.Since(began)

	b.Logf("the sync tool's log mode: %v", theirs.Round(100*time.Millisecond))
	assert.Less(b, ours.time, min(5*time.Second, theirs/10))
	assert.Less(b, ours.kB, 200_000)
}
