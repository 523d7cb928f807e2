//go:build campaign

package pcs

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// Fields are the attributes of one of Neutron's resources.
type Fields map[string]any

func (c *Cloud) request(method, path string, body, reply any) error {
	url := "http://127.0.0.1:9696/v2.0/" + path
	command := []string{"curl", "--silent", "--show-error", "--fail-with-body", "--max-time", "120", "--request", method, url}
	if body != nil {
		command = append(command, "--json", "@-")
	}
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	out, err := c.machine.run(bytes.NewReader(text), command...)
	if method != "GET" {
		c.Changes++
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal([]byte(out), reply)
}

// Try makes any call, which Neutron may refuse. The body may be nil.
func (c *Cloud) Try(method, path string, body Fields) (reply map[string]any, err error) {
	switch {
	case method == "DELETE":
		return nil, c.request(method, path, nil, nil)
	case body == nil:
		err = c.request(method, path, nil, &reply)
	default:
		err = c.request(method, path, body, &reply)
	}
	return reply, err
}

// TryPort creates a port that no instance has, and deletes it.
func (c *Cloud) TryPort(network Network) error {
	var reply map[string]Fields
	err := c.request("POST", "ports", Fields{"port": Fields{"project_id": network.Project, "network_id": network.ID}}, &reply)
	if err != nil {
		return err
	}
	return c.request("DELETE", fmt.Sprint("ports/", reply["port"]["id"]), nil, nil)
}

// Create makes a resource, such as a "network", through Neutron's API. It belongs to the first project, unless it names another.
func (c *Cloud) Create(kind string, fields Fields) Fields {
	c.lab.t.Helper()
	var reply map[string]Fields
	fields["project_id"] = cmp.Or(fields["project_id"], "lab")
	c.lab.must(c.request("POST", strings.ReplaceAll(kind, "_", "-")+"s", Fields{kind: fields}, &reply))
	return reply[kind]
}

// Update changes a resource.
func (c *Cloud) Update(kind string, id any, fields Fields) {
	c.lab.t.Helper()
	c.lab.must(c.request("PUT", fmt.Sprint(kind, "s/", id), Fields{kind: fields}, nil))
}

// Delete deletes a resource.
func (c *Cloud) Delete(kind string, id any) {
	c.lab.t.Helper()
	c.lab.must(c.request("DELETE", fmt.Sprint(strings.ReplaceAll(kind, "_", "-"), "s/", id), nil, nil))
}

// List returns a project's resources of one kind.
func (c *Cloud) List(kind string, project any) []Fields {
	c.lab.t.Helper()
	var reply map[string][]Fields
	c.lab.must(c.request("GET", fmt.Sprint(strings.ReplaceAll(kind, "_", "-"), "s?project_id=", project), nil, &reply))
	return reply[kind+"s"]
}

// Detach takes a network off a router.
func (c *Cloud) Detach(router Fields, network Network) {
	c.lab.t.Helper()
	c.lab.must(c.request("PUT", fmt.Sprint("routers/", router["id"], "/remove_router_interface"), Fields{"subnet_id": network.Subnet}, nil))
}

// Forward has a floating IP forward some TCP ports to an instance.
func (c *Cloud) Forward(floatingIP any, to Instance, ports Fields) {
	c.lab.t.Helper()
	ports["protocol"], ports["internal_port_id"], ports["internal_ip_address"], ports["project_id"] = "tcp", to.Port, to.IP, "lab"
	c.lab.must(c.request("POST", fmt.Sprint("floatingips/", floatingIP, "/port_forwardings"), Fields{"port_forwarding": ports}, nil))
}

// Network is a network whose subnet is 10.0.Number.0/24.
type Network struct {
	ID, Subnet, Project any
	Number              int
}

// AddNetwork creates a network, and attaches it to a router.
func (c *Cloud) AddNetwork(router Fields, number int) Network {
	c.lab.t.Helper()
	network := Network{Project: router["project_id"], Number: number}
	network.ID = c.Create("network", Fields{"project_id": network.Project})["id"]
	cidr := fmt.Sprintf("10.0.%d.0/24", number)
	subnet := Fields{"project_id": network.Project, "network_id": network.ID, "ip_version": 4, "cidr": cidr}
	network.Subnet = c.Create("subnet", subnet)["id"]
	c.lab.must(c.request("PUT", fmt.Sprint("routers/", router["id"], "/add_router_interface"), Fields{"subnet_id": network.Subnet}, nil))
	return network
}

// AwaitActive waits until Neutron shows the port of every instance as ACTIVE.
// Neutron drops OVN's events while it reconnects, and once its hash ring has expired. So a port that stays down is plugged in again.
func (c *Cloud) AwaitActive() {
	c.lab.t.Helper()
	plugged := time.Now()
	c.lab.Await("every instance's port to be ACTIVE", func() error {
		var reply map[string][]Fields
		err := c.request("GET", "ports?device_owner=compute:nova&status=DOWN", nil, &reply)
		if err != nil || len(reply["ports"]) == 0 {
			return err
		} else if time.Since(plugged) > 30*time.Second {
			id := fmt.Sprint("external_ids:iface-id=", reply["ports"][0]["id"])
			name := strings.TrimSpace(c.run("ovs-vsctl", "--bare", "--columns=name", "find", "Interface", id))
			complaints := c.run("sh", "-c", "grep -E 'ERROR|WARNING' /var/log/neutron-server.out | tail -n 3 | cut -c -300")
			c.lab.t.Logf("Neutron still has the port of %s as down: %s", name, complaints)
			c.run("mariadb", "neutron", "-e", "UPDATE ovn_hash_ring SET updated_at = UTC_TIMESTAMP()")
			c.run("ovs-vsctl", "--timeout=60", "del-port", "br-int", name)
			time.Sleep(2 * time.Second)
			c.run("ovs-vsctl", "--timeout=60", "add-port", "br-int", name, "--", "set", "Interface", name, id)
			plugged = time.Now()
		}
		return fmt.Errorf("%d are not", len(reply["ports"]))
	})
}

// syncTool runs neutron-ovn-db-sync-util, which exits 0 whatever happens, and
// returns the warnings and errors in which it reports each difference.
func (c *Cloud) syncTool(config, mode string) (differences []string) {
	c.lab.t.Helper()
	log := c.run("sh", "-c", `neutron-ovn-db-sync-util --config-file "$0" --ovn-neutron_sync_mode "$1" 2>&1`, config, mode)
	if !regexp.MustCompile(`Sync completed for Southbound db|Southbound DB sync completed`).MatchString(log) {
		c.lab.t.Fatalf("the sync tool did not finish:\n%s", log)
	}
	for _, match := range regexp.MustCompile(`(?:WARNING|ERROR) \S+\.ovn_db_sync \[.*?\] ([^\x1b\n]*)`).FindAllStringSubmatch(log, -1) {
		// It says this of every router port that exists on both sides, without comparing them.
		if !strings.HasSuffix(match[1], "needs to be updated for networks changed") {
			differences = append(differences, match[1])
		}
	}
	return differences
}

// Differences returns what the sync tool's log mode finds between Neutron and NB.
func (c *Cloud) Differences() []string {
	c.lab.t.Helper()
	return c.syncTool("/etc/neutron/cloud.conf", "log")
}

// Wipe runs the sync tool's repair mode with an empty Neutron database, so that it deletes all that Neutron has in NB.
func (c *Cloud) Wipe() {
	c.lab.t.Helper()
	c.syncTool("/etc/neutron/blank.conf", "repair")
}

// AwaitMaintenance has Neutron's maintenance task make the networks and the router anew in NB, as
// it does to whatever it finds unfinished. The task runs every five minutes.
func (c *Cloud) AwaitMaintenance() {
	c.lab.t.Helper()
	const unfinished = " WHERE resource_type IN ('networks', 'routers') AND revision_number = -1"
	c.run("mariadb", "neutron", "-e", "UPDATE ovn_revision_numbers SET revision_number = -1 WHERE resource_type IN ('networks', 'routers')")
	query := "SELECT 1 FROM ovn_revision_numbers" + unfinished
	for began := time.Now(); c.run("mariadb", "neutron", "-e", query) != ""; time.Sleep(2 * time.Second) {
		if time.Since(began) > 6*time.Minute {
			c.lab.t.Fatalf("Neutron's maintenance task has not run")
		}
	}
}

// AwaitIdleMaintenance waits until that task has nothing left to write. It passes over a resource in its first minute.
func (c *Cloud) AwaitIdleMaintenance() {
	c.lab.t.Helper()
	const query = `SELECT r.resource_type, r.resource_uuid FROM ovn_revision_numbers r
		JOIN standardattributes a ON a.id = r.standard_attr_id WHERE r.revision_number <> a.revision_number`
	for began := time.Now(); ; time.Sleep(2 * time.Second) {
		left := c.run("mariadb", "neutron", "-e", query)
		if left == "" {
			return
		}
		if time.Since(began) > 7*time.Minute {
			c.lab.t.Fatalf("Neutron's maintenance task has left:\n%s", left)
		}
	}
}
