//go:build campaign

package pcs_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

var calls = flag.Int("calls", 5000, "how many random calls of Neutron's API must succeed")

// randomTenant makes calls of Neutron's API at random. Many are refused, as a real tenant's are.
type randomTenant struct {
	*project
	name   string
	random *rand.Rand
	// paths has those of its resources, by their collection.
	paths map[string][]string
	made  int
	// successes counts the calls that Neutron has taken, by their method and collection.
	successes map[string]int
}

func (r *randomTenant) call(method, collection, path string, body pcs.Fields) (reply map[string]any) {
	reply, err := r.cloud.Try(method, path, body)
	if err != nil {
		return nil
	}
	r.successes[method+" "+collection]++
	if reply == nil {
		reply = map[string]any{}
	}
	return reply
}

func (r *randomTenant) createIn(parent, collection, kind string, fields pcs.Fields) {
	fields["project_id"] = r.name
	if made, _ := r.call("POST", collection, parent+collection, pcs.Fields{kind: fields})[kind].(map[string]any); made != nil {
		r.paths[collection] = append(r.paths[collection], fmt.Sprint(parent, collection, "/", made["id"]))
	}
}

func (r *randomTenant) create(collection, kind string, fields pcs.Fields) {
	r.createIn("", collection, kind, fields)
}

// path returns that of one of a collection, which does not exist if there is none.
func (r *randomTenant) path(collection string) string {
	if paths := r.paths[collection]; len(paths) > 0 {
		return paths[r.random.IntN(len(paths))]
	}
	return collection + "/00000000-0000-4000-8000-000000000000"
}

func (r *randomTenant) id(collection string) string {
	path := r.path(collection)
	return path[len(path)-36:]
}

// idOrNone is nil half of the time.
func (r *randomTenant) idOrNone(collection string) any {
	if r.flip() {
		return nil
	}
	return r.id(collection)
}

func (r *randomTenant) flip() bool { return r.random.IntN(2) == 0 }

func (r *randomTenant) update(collection, kind string, fields pcs.Fields) {
	r.call("PUT", collection, r.path(collection), pcs.Fields{kind: fields})
}

func (r *randomTenant) act(collection, action string, fields pcs.Fields) {
	r.call("PUT", action, r.path(collection)+"/"+action, fields)
}

func (r *randomTenant) remove(collection, path string) {
	if r.call("DELETE", collection, path, nil) != nil {
		r.paths[collection] = slices.DeleteFunc(r.paths[collection], func(other string) bool { return other == path })
	}
}

// collections has each before those that it needs.
var collections = []string{
	"port_forwardings", "floatingips", "trunks", "ports", "security-group-rules", "security-groups", "address-groups",
	"routers", "subnets", "networks", "bandwidth_limit_rules", "qos/policies",
}

func (r *randomTenant) addSubnet() {
	fields := pcs.Fields{"network_id": r.id("networks"), "ip_version": 4, "cidr": fmt.Sprintf("10.%d.%d.0/24", 1+r.made/250, r.made%250)}
	if r.random.IntN(4) == 0 {
		fields["ip_version"], fields["cidr"] = 6, fmt.Sprintf("fd00:%x::/64", r.made)
		fields["ipv6_address_mode"], fields["ipv6_ra_mode"] = "dhcpv6-stateful", "dhcpv6-stateful"
	}
	r.create("subnets", "subnet", fields)
}

func (r *randomTenant) addRule() {
	fields := pcs.Fields{
		"security_group_id": r.id("security-groups"), "direction": "ingress", "protocol": "tcp",
		"port_range_min": 1 + r.made%40, "port_range_max": 1 + r.made%40,
	}
	switch r.random.IntN(4) {
	case 0:
		fields["remote_group_id"] = r.id("security-groups")
	case 1:
		fields["remote_address_group_id"] = r.id("address-groups")
	default:
		fields["remote_ip_prefix"] = fmt.Sprintf("192.0.2.%d/24", r.random.IntN(3))
	}
	r.create("security-group-rules", "security_group_rule", fields)
}

func (r *randomTenant) gateway() pcs.Fields {
	if r.random.IntN(4) == 0 {
		return pcs.Fields{}
	}
	return pcs.Fields{"network_id": r.public, "enable_snat": r.random.IntN(4) > 0}
}

func (r *randomTenant) addressOf(port string) any {
	reply, _ := r.cloud.Try("GET", "ports/"+port, nil) // the call that takes the address is then refused
	fields, _ := reply["port"].(map[string]any)
	if ips, _ := fields["fixed_ips"].([]any); len(ips) > 0 {
		return ips[0].(map[string]any)["ip_address"]
	}
	return nil
}

func (r *randomTenant) setRoutes() {
	routes := []pcs.Fields{}
	for range r.random.IntN(3) {
		routes = append(routes, pcs.Fields{"destination": fmt.Sprintf("172.16.%d.0/24", r.random.IntN(9)), "nexthop": "203.0.113.250"})
	}
	r.update("routers", "router", pcs.Fields{"routes": routes})
}

func (r *randomTenant) forward() {
	port := r.id("ports")
	r.createIn(r.path("floatingips")+"/", "port_forwardings", "port_forwarding", pcs.Fields{
		"protocol": "tcp", "external_port": 1 + r.made, "internal_port": 1 + r.made,
		"internal_port_id": port, "internal_ip_address": r.addressOf(port),
	})
}

type weighted struct {
	weight int
	call   func()
}

// repertoire has cheap calls more often than those that take Neutron seconds.
func (r *randomTenant) repertoire() []weighted {
	options := func() []pcs.Fields {
		return []pcs.Fields{{"opt_name": "tftp-server", "opt_value": fmt.Sprint("10.0.0.", r.made%250)}}
	}
	removal := func(collection string) func() { return func() { r.remove(collection, r.path(collection)) } }
	addresses := func() pcs.Fields {
		return pcs.Fields{"addresses": []string{fmt.Sprintf("198.51.100.%d/32", r.random.IntN(3))}}
	}
	return []weighted{
		{2, func() { r.create("networks", "network", pcs.Fields{}) }},
		{3, r.addSubnet},
		{5, func() {
			r.create("ports", "port", pcs.Fields{"network_id": r.id("networks"), "device_owner": "compute:nova"})
		}},
		{4, func() { r.create("security-groups", "security_group", pcs.Fields{"name": "group"}) }},
		{50, r.addRule},
		{6, func() { r.create("address-groups", "address_group", addresses()) }},
		{1, func() { r.create("routers", "router", pcs.Fields{"external_gateway_info": r.gateway()}) }},
		{2, func() { r.create("floatingips", "floatingip", pcs.Fields{"floating_network_id": r.public}) }},
		{2, func() { r.create("qos/policies", "policy", pcs.Fields{"name": "policy"}) }},
		{2, func() {
			r.createIn(r.path("qos/policies")+"/", "bandwidth_limit_rules", "bandwidth_limit_rule", pcs.Fields{"max_kbps": 1000})
		}},
		{1, func() { r.create("trunks", "trunk", pcs.Fields{"port_id": r.id("ports")}) }},
		{3, r.forward},
		{3, func() { r.act("routers", "add_router_interface", pcs.Fields{"subnet_id": r.id("subnets")}) }},
		{1, func() { r.act("routers", "remove_router_interface", pcs.Fields{"subnet_id": r.id("subnets")}) }},
		{4, func() { r.act("address-groups", "add_addresses", addresses()) }},
		{4, func() { r.act("address-groups", "remove_addresses", addresses()) }},
		{1, func() { r.update("routers", "router", pcs.Fields{"external_gateway_info": r.gateway()}) }},
		{1, r.setRoutes},
		{4, func() { r.update("floatingips", "floatingip", pcs.Fields{"port_id": r.idOrNone("ports")}) }},
		{1, func() { r.update("networks", "network", pcs.Fields{"qos_policy_id": r.idOrNone("qos/policies")}) }},
		{2, func() { r.update("subnets", "subnet", pcs.Fields{"enable_dhcp": r.flip()}) }},
		{2, func() { r.update("ports", "port", pcs.Fields{"security_groups": []string{r.id("security-groups")}}) }},
		{1, func() {
			r.update("ports", "port", pcs.Fields{"security_groups": []string{}, "port_security_enabled": r.flip()})
		}},
		{1, func() {
			r.update("ports", "port", pcs.Fields{"admin_state_up": r.flip(), "qos_policy_id": r.idOrNone("qos/policies")})
		}},
		{1, func() { r.update("ports", "port", pcs.Fields{"extra_dhcp_opts": options()}) }},
		{4, func() { r.update("security-groups", "security_group", pcs.Fields{"description": fmt.Sprint(r.made)}) }},
		{35, removal("security-group-rules")},
		{20, func() { removal(collections[r.random.IntN(len(collections))])() }},
	}
}

func (r *randomTenant) work(count int) {
	var deck []func()
	for _, entry := range r.repertoire() {
		deck = append(deck, slices.Repeat([]func(){entry.call}, entry.weight)...)
	}
	// It begins with an instance behind a router, so that any call can succeed.
	r.create("networks", "network", pcs.Fields{})
	r.create("subnets", "subnet", pcs.Fields{"network_id": r.id("networks"), "ip_version": 4, "cidr": "10.0.0.0/24"})
	r.create("routers", "router", pcs.Fields{"external_gateway_info": pcs.Fields{"network_id": r.public}})
	r.act("routers", "add_router_interface", pcs.Fields{"subnet_id": r.id("subnets")})
	r.create("security-groups", "security_group", pcs.Fields{"name": "group"})
	r.create("ports", "port", pcs.Fields{"network_id": r.id("networks")})
	for range count {
		r.made++
		deck[r.random.IntN(len(deck))]()
	}
}

// tearDown deletes all of it, as fast as Neutron goes.
func (r *randomTenant) tearDown() {
	for _, collection := range collections {
		for _, path := range slices.Clone(r.paths[collection]) {
			if collection == "routers" {
				r.detachAll(path)
			}
			r.remove(collection, path)
		}
	}
	for _, group := range r.cloud.List("security_group", r.name) {
		r.remove("security-groups", fmt.Sprint("security-groups/", group["id"]))
	}
	assert.Empty(r.t, r.cloud.List("network", r.name))
}

func (r *randomTenant) detachAll(router string) {
	for _, port := range r.cloud.List("port", r.name) {
		if port["device_owner"] == "network:router_interface" && router == fmt.Sprint("routers/", port["device_id"]) {
			r.call("PUT", "remove_router_interface", router+"/remove_router_interface", pcs.Fields{"port_id": port["id"]})
		}
	}
}

func TestNeutronsOwnWorkIsNoLossNoHoldAndNoDifference(t *testing.T) {
	p := startProject(t, pcs.Options{Size: 1, NoFencing: true})
	node := p.lab.AwaitMaster()
	p.connect(false)
	random, successes, total, teardowns := rand.New(rand.NewPCG(*chaosSeed, 0)), map[string]int{}, 0, 0
	expectNothing := func() {
		const alarms = `NB lost|the brake holds|looks (blank|restored)|left to an operator`
		check, err := node.Try("ovndb-ocf", "neutron", "check")
		require.NotRegexp(t, alarms, eventsOf(node)+p.lab.AgentLog(), "neutron check says: %s", check)
		require.NoError(t, err, check)
		assert.NotRegexp(t, `(?m)^ovndb_(neutron_\w+(\{.*\})?|open_loss|brake_held) [1-9]\d{0,6}$`, node.Run("ovndb-ocf", "metrics"))
		assert.Regexp(t, `^ok: `, check)
	}

	for ; total < *calls; teardowns++ {
		name := fmt.Sprint("tenant", teardowns)
		r := &randomTenant{project: p, name: name, random: random, paths: map[string][]string{}, successes: successes}
		r.work(min(600, *calls))
		expectNothing()
		r.tearDown()
		expectNothing()
		total = 0
		for _, count := range successes {
			total += count
		}
		t.Logf("%d calls have succeeded", total)
	}

	// A row that goes by hand shows that all before it has been judged.
	p.cloud.AsAdmin(fmt.Sprint("ovn-nbctl lr-nat-del neutron-", p.cloud.List("router", "lab")[0]["id"], " dnat_and_snat"))
	p.lab.Await("that loss", func() error { return expect(`NB lost 1 of \d+ NAT`)(eventsOf(node), nil) })
	losses := node.Run("ovndb-ocf", "losses")
	assert.Equal(t, 1, strings.Count(losses, " open "), losses)
	assert.Equal(t, 1, strings.Count(eventsOf(node), "NB lost"))
	assert.Zero(t, p.lostThrough("the tenants' work"))
	t.Logf("%d calls, with %d teardowns:\n%s", total, teardowns, losses)
	for _, kind := range slices.Sorted(maps.Keys(successes)) {
		t.Logf("%5d %s", successes[kind], kind)
	}
	for _, collection := range collections {
		assert.Positive(t, successes["POST "+collection], collection)
		assert.Positive(t, successes["DELETE "+collection], collection)
	}
}
