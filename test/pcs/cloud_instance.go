//go:build campaign

package pcs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

// Instance is a network namespace that is plugged into the hypervisor as Nova
// plugs a guest, behind its project's default security group.
type Instance struct {
	Name, IP string
	// Port is its port's ID in Neutron.
	Port any

	cloud *Cloud
}

// Boot creates a port and an instance on it.
func (c *Cloud) Boot(network Network) Instance {
	c.lab.t.Helper()
	c.instances++
	name, ip := fmt.Sprint("vm", c.instances), fmt.Sprintf("10.0.%d.%d", network.Number, 10+c.instances)
	var reply map[string]Fields
	var refusal error
	// Neutron refuses from its own copy of NB until it has found a new master. If it
	// has NB back before SB, it takes the hypervisor for dead, and never binds that port.
	c.lab.Await("Neutron to create a port", func() error {
		if refusal != nil {
			c.lab.t.Logf("Neutron gave %s no port: %v", name, refusal)
			if err := c.freeAddress(ip); err != nil {
				return err
			}
		}
		refusal = c.request("POST", "ports", Fields{"port": Fields{
			"project_id": network.Project, "network_id": network.ID, "fixed_ips": []Fields{{"ip_address": ip}},
			"device_owner": "compute:nova", "binding:host_id": "compute",
		}}, &reply)
		if refusal == nil && reply["port"]["binding:vif_type"] != "ovs" {
			refusal = fmt.Errorf("its vif_type is %v", reply["port"]["binding:vif_type"])
		}
		return refusal
	})
	port := reply["port"]
	const plug = "netns add %[1]s\nlink add %[1]s up type veth peer name eth0 address %[2]s netns %[1]s"
	c.lab.must(c.machine.ip(plug, name, port["mac_address"]))
	c.run("ip", "-n", name, "addr", "add", ip+"/24", "dev", "eth0")
	c.run("ip", "-n", name, "link", "set", "eth0", "up")
	c.run("ip", "-n", name, "route", "add", "default", "via", fmt.Sprintf("10.0.%d.1", network.Number))
	id := fmt.Sprint("external_ids:iface-id=", port["id"])
	c.run("ovs-vsctl", "--timeout=60", "add-port", "br-int", name, "--", "set", "Interface", name, id)
	return Instance{name, ip, port["id"], c}
}

// freeAddress deletes the port that a failed request may have left in Neutron's own database.
func (c *Cloud) freeAddress(ip string) error {
	var reply map[string][]Fields
	err := c.request("GET", "ports?fixed_ips=ip_address="+ip, nil, &reply)
	if err != nil || len(reply["ports"]) == 0 {
		return err
	}
	return c.request("DELETE", fmt.Sprint("ports/", reply["ports"][0]["id"]), nil, nil)
}

// Destroy does as Nova does: it unplugs the instance, and deletes its port without waiting for OVN to notice.
func (i Instance) Destroy() {
	i.cloud.lab.t.Helper()
	i.cloud.run("ovs-vsctl", "--timeout=60", "del-port", "br-int", i.Name)
	i.cloud.Delete("port", i.Port)
}

// Ping sends one ping, which is a new connection to the security group.
func (i Instance) Ping(to Instance) error {
	_, err := i.cloud.machine.run(nil, "ip", "netns", "exec", i.Name, "ping", "-n", "-c", "1", "-W", "2", to.IP)
	return err
}

// Pinger is a ping that runs ten times a second until the lab ends.
type Pinger struct {
	cloud *Cloud
	log   string
	// counted is the sequence number up to which Count has reported.
	counted int
}

// StartPinger starts a continuous ping.
func (i Instance) StartPinger(to Instance) *Pinger {
	i.cloud.lab.t.Helper()
	p := &Pinger{cloud: i.cloud, log: fmt.Sprintf("/var/log/ping-%s-%s", i.Name, to.Name)}
	i.cloud.run("sh", "-c", `setsid --fork ip netns exec "$0" ping -n -i 0.1 "$1" </dev/null >"$2" 2>&1`, i.Name, to.IP, p.log)
	return p
}

var pingReply = regexp.MustCompile(`(?m)^\d+ bytes from \S+ icmp_seq=(\d+) `)

func (p *Pinger) replies() (answered map[int]bool, last int) {
	text, err := os.ReadFile(p.cloud.path(p.log))
	p.cloud.lab.must(err)
	answered = map[int]bool{}
	for _, match := range pingReply.FindAllSubmatch(text, -1) {
		sequence, _ := strconv.Atoi(string(match[1])) // the pattern allows only digits
		answered[sequence], last = true, max(last, sequence)
	}
	return answered, last
}

// Replies counts those so far.
func (p *Pinger) Replies() int {
	answered, _ := p.replies()
	return len(answered)
}

// Count waits for a fresh reply, and says how many pings were sent and lost since the last count, and the longest time without a reply.
func (p *Pinger) Count() (sent, lost int, longest time.Duration) {
	p.cloud.lab.t.Helper()
	answered, last := p.replies()
	before := last
	p.cloud.lab.Await("a reply to the continuous ping", func() error {
		if answered, last = p.replies(); last == before {
			return fmt.Errorf("the last was to ping %d", last)
		}
		return nil
	})
	for silence := time.Duration(0); p.counted < last; p.counted++ {
		if sent++; answered[p.counted+1] {
			silence = 0
		} else {
			lost, silence = lost+1, silence+100*time.Millisecond
			longest = max(longest, silence)
		}
	}
	return sent, lost, longest
}
