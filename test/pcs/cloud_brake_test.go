//go:build campaign

package pcs_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestNeutronsInstancesPingThroughAWipeUnderRaft(t *testing.T) {
	p := startProject(t, pcs.Options{Raft: true})
	p.wipeWithTheBrakeOn("a change of leader", func() {
		for _, node := range p.lab.Nodes {
			if status, err := node.ClusterStatus(pcs.SB); err == nil && status.Leader {
				p.lab.Standby(node)
				p.lab.Unstandby(node)
				break
			}
		}
		p.lab.AwaitCluster(p.lab.Nodes...)
	})
	p.loseEveryController()
}

// wipeWithTheBrakeOn has the sync tool wipe a cloud of 30 instances, and undoes that after an event.
func (p *project) wipeWithTheBrakeOn(event string, play func()) {
	t, lab, node := p.t, p.lab, p.lab.Nodes[0]
	for len(p.instances) < 29 {
		p.boot()
	}
	armBrake(t, lab)
	p.lostThrough("booting 30 instances")
	before := neutronsRows(t, node)

	p.cloud.Wipe()
	awaitHold(lab, node)
	ports, err := node.Ports()
	require.NoError(t, err)
	require.Empty(t, ports)
	t.Log(regexp.MustCompile(`the brake holds northd.*`).FindAllString(lab.AgentLog(), -1))
	for _, pinger := range p.pingers {
		sent, lost, longest := pinger.Count()
		t.Logf("a wipe with the brake on: %d of %d pings were lost, for at most %v", lost, sent, longest)
		assert.Less(t, longest, time.Second)
	}

	play()
	awaitHold(lab, node)
	for _, other := range p.instances[1:] {
		assert.NoError(t, other.Ping(p.instances[0]), "%s, with NB still empty", other.Name)
	}
	undone := typeSection(t, node, "undo.md", "Undo the last loss")
	assert.Contains(t, undone, "The brake is released")
	assertUndone(t, before, node, undone)
	assert.Empty(t, p.cloud.Differences())
	assert.Zero(t, p.lostThrough(event+" while the brake holds, and the undo"))
}

// tearDownALargerTenant makes 1,000 ordinary changes through Neutron's API.
func (p *project) tearDownALargerTenant() {
	const tenant = "larger"
	cloud, began, holds := p.cloud, p.cloud.Changes, strings.Count(p.lab.AgentLog(), "the brake holds")
	create := func(kind string, fields pcs.Fields) pcs.Fields {
		fields["project_id"] = tenant
		return cloud.Create(kind, fields)
	}
	router := create("router", pcs.Fields{"external_gateway_info": pcs.Fields{"network_id": p.public}})
	networks := []pcs.Network{cloud.AddNetwork(router, 3), cloud.AddNetwork(router, 4)}
	var instances []pcs.Instance
	for i := range len(p.instances) + 10 {
		instances = append(instances, cloud.Boot(networks[i%2]))
	}
	cloud.AwaitActive()
	group := cloud.List("security_group", tenant)[0]["id"]
	for i := 0; cloud.Changes-began < 870; i++ {
		rule := create("security_group_rule", pcs.Fields{"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": 1 + i, "port_range_max": 1 + i})
		if i%4 > 0 {
			cloud.Delete("security_group_rule", rule["id"])
		}
		switch instance := instances[i%len(instances)]; i % 16 {
		case 0:
			cloud.Delete("floatingip", create("floatingip", pcs.Fields{"floating_network_id": p.public, "port_id": instance.Port})["id"])
		case 4:
			other := create("security_group", pcs.Fields{})["id"]
			cloud.Update("port", instance.Port, pcs.Fields{"security_groups": []any{other}})
			cloud.Update("port", instance.Port, pcs.Fields{"security_groups": []any{group}})
			cloud.Delete("security_group", other)
		case 8:
			cloud.Delete("port", create("port", pcs.Fields{"network_id": networks[0].ID})["id"])
		case 12:
			cloud.Delete("network", create("network", pcs.Fields{})["id"])
		}
	}

	// Heat and Terraform delete whatever depends on nothing, so the rules and the router go while the instances run.
	for _, rule := range cloud.List("security_group_rule", tenant) {
		cloud.Delete("security_group_rule", rule["id"])
	}
	for _, network := range networks {
		cloud.Detach(router, network)
	}
	cloud.Delete("router", router["id"])
	for _, instance := range instances {
		instance.Destroy()
	}
	for _, network := range networks {
		cloud.Delete("network", network.ID)
	}
	cloud.Delete("security_group", group)

	p.t.Logf("%d changes, among them the teardown of %d of %d instances", cloud.Changes-began, len(instances), len(instances)+len(p.instances))
	assert.GreaterOrEqual(p.t, cloud.Changes-began, 1000)
	assert.Zero(p.t, p.lostThrough("a teardown"))
	assert.Contains(p.t, p.lab.Nodes[0].Run("ovndb-ocf", "brake", "status", "--json"), `"hold": null`)
	assert.Equal(p.t, holds, strings.Count(p.lab.AgentLog(), "the brake holds"))
}
