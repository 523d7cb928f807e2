//go:build campaign

package pcs_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

func TestNeutronsInstancesPingThroughAWipeUnderRaft(t *testing.T) {
	p := startProject(t, pcs.Options{Raft: true})
	oracle, checkAlerts := watchAlerts(t, p.lab)
	changeLeader := func() {
		leader := inCharge(p.lab)
		p.lab.Standby(leader)
		p.lab.Unstandby(leader)
		p.lab.AwaitCluster(p.lab.Nodes...)
	}
	oracle.During(append(alertsOfAWipe(false), "OVNDBRaftElections"), func() { p.sufferFaults("a change of leader", changeLeader) })
	oracle.During(alertsOfNewControllers, p.loseEveryController)
	checkAlerts()
}

// guarded is an instance that its security group keeps a continuous ping from.
type guarded struct {
	pcs.Instance
	group  any
	pinger *pcs.Pinger
}

// sufferFaults has three faults hit a cloud of 30 instances, with default settings. It undoes the last after an event.
func (p *project) sufferFaults(event string, play func()) {
	for len(p.instances) < 29 {
		p.boot()
	}
	g := guarded{Instance: p.cloud.Boot(p.networks[0]), group: p.cloud.Create("security_group", pcs.Fields{})["id"]}
	p.cloud.Update("port", g.Port, pcs.Fields{"security_groups": []any{g.group}})
	g.pinger = p.instances[0].StartPinger(g.Instance)
	awaitArmed(p.lab)
	p.lostThrough("booting 30 instances")
	none := []any{"set", []any{}}
	p.suffer("cleared addresses", g, func() {}, func() {
		p.lab.Transact(pcs.NB, ovsdb.Update("Logical_Switch_Port", ovsdb.Where{{"type", "==", ""}}, ovsdb.Columns{"addresses": none}))
	})
	p.suffer("the loss of the drop group's ACLs", g, func() {}, func() {
		p.lab.Transact(pcs.NB, ovsdb.Update("Port_Group", ovsdb.Where{{"name", "==", "neutron_pg_drop"}}, ovsdb.Columns{"acls": none}))
	})
	p.suffer("the sync tool's wipe, and "+event, g, play, p.cloud.Wipe)
}

func (p *project) suffer(name string, g guarded, meanwhile, fault func()) {
	t, lab, node := p.t, p.lab, p.lab.Nodes[0]
	before := neutronsRows(t, node)
	allowPing := pcs.Fields{"security_group_id": g.group, "direction": "ingress", "protocol": "icmp"}
	rule := p.cloud.Create("security_group_rule", allowPing)["id"]
	lab.Await("the rule to work", func() error { return p.instances[0].Ping(g.Instance) })
	p.cloud.Delete("security_group_rule", rule)
	replies := g.pinger.Replies()

	fault()
	awaitHold(lab, node)

	t.Log(regexp.MustCompile(`the brake holds northd.*`).FindAllString(lab.AgentLog(), -1))
	meanwhile()
	awaitHold(lab, node)
	for _, other := range p.instances[1:] {
		assert.NoError(t, other.Ping(p.instances[0]), "%s, during the hold", other.Name)
	}
	assert.Error(t, p.instances[0].Ping(g.Instance), "the revoked rule, during the hold")
	undone := typeSection(t, node, "recovering.md", "Undo the last loss")
	assert.Contains(t, undone, "The brake is released")
	assertUndone(t, before, node, undone)
	assert.Empty(t, p.cloud.Differences())
	assert.Less(t, p.lostThrough(name), time.Second)
	assert.Error(t, p.instances[0].Ping(g.Instance), "the revoked rule, after the undo")
	passed := g.pinger.Replies() - replies
	t.Logf("%s: %d blocked pings passed", name, passed)
	assert.Less(t, passed, 10, "there are ten in a second")
	p.awaitMetrics("collapse 0", "open_loss 0", "brake_held 0", "status_level 0")
}

func (p *project) awaitMetrics(samples ...string) {
	for _, node := range p.lab.Nodes {
		p.lab.Await("the metrics of "+node.Name, func() error {
			out := node.Run("ovndb-ocf", "metrics")
			for _, sample := range samples {
				if !regexp.MustCompile(`(?m)^ovndb_` + sample + `$`).MatchString(out) {
					status, _ := node.Try("ovndb-ocf", "status")
					return fmt.Errorf("they lack %s:\n%s", sample, status)
				}
			}
			return nil
		})
	}
}

// tearDownALargerTenant makes 2,000 ordinary changes through Neutron's API.
func (p *project) tearDownALargerTenant() {
	const tenant = "larger"
	cloud, began, holds := p.cloud, p.cloud.Changes, strings.Count(p.lab.AgentLog(), "the brake holds")
	alarms := strings.Count(p.lab.AgentLog(), "if nobody meant that")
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
	for i := 0; cloud.Changes-began < 1900; i++ {
		rule := create("security_group_rule", pcs.Fields{
			"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": 1 + i, "port_range_max": 1 + i,
		})
		if i%16 > 0 {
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
	for i, instance := range instances {
		if i%2 == 0 {
			instance.Destroy()
		} else {
			cloud.Delete("port", instance.Port)
		}
	}
	for _, network := range networks {
		cloud.Delete("network", network.ID)
	}
	cloud.Delete("security_group", group)

	p.t.Logf("%d changes, among them the teardown of %d of %d instances",
		cloud.Changes-began, len(instances), len(instances)+len(p.instances))
	assert.GreaterOrEqual(p.t, cloud.Changes-began, 2000)
	assert.Zero(p.t, p.lostThrough("a teardown"))
	assert.Contains(p.t, p.lab.Nodes[0].Run("ovndb-ocf", "brake", "status", "--json"), `"hold": null`)
	assert.Equal(p.t, alarms, strings.Count(p.lab.AgentLog(), "if nobody meant that"))
	p.awaitMetrics("collapse 0", "status_level [01]")
	assert.Equal(p.t, holds, strings.Count(p.lab.AgentLog(), "the brake holds"))
}
