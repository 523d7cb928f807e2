//go:build campaign

package pcs

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

//go:embed cloud
var cloudFiles embed.FS

// cloudHost is the last byte of the cloud's address.
const cloudHost = 50

// Cloud is one more machine on a lab's bridge: OpenStack's Neutron with its
// MariaDB, and a hypervisor with ovs-vswitchd and ovn-controller. Both are
// clients of the lab's databases.
type Cloud struct {
	lab     *Lab
	machine *namespace
	// instances counts those that have booted.
	instances int
	// Changes counts the requests to Neutron that have changed something.
	Changes int
}

// BuildCloudRootfs builds the cloud's root filesystem from the packages of a Debian release, unless it is cached.
func BuildCloudRootfs(release string) (string, error) {
	path := "/var/cache/ovndb-ocf/cloud"
	if release != "bookworm" {
		path += "-" + release
	}
	project, err := ProjectDir()
	if err != nil {
		return "", err
	}
	build := exec.Command(filepath.Join(project, "scripts/build-rootfs"), path, release,
		"neutron-server", "neutron-plugin-ml2", "mariadb-server", "python3-pymysql", "python3-openstackclient",
		"openvswitch-switch", "ovn-host", "iputils-ping", "curl", "tini")
	build.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	return path, build.Run()
}

// StartCloud boots the cloud's machine beside a deployed resource, and waits until Neutron knows the hypervisor.
func (l *Lab) StartCloud(rootfs string) *Cloud {
	l.t.Helper()
	disk := filepath.Join(l.dir, "cloud")
	installed := map[string]string{"boot.sh": "boot.sh", "start.sh": "files/start.sh", "neutron.conf": "files/etc/neutron/cloud.conf"}
	for name, path := range installed {
		text, err := cloudFiles.ReadFile("cloud/" + name)
		l.must(err)
		l.must(os.MkdirAll(filepath.Dir(filepath.Join(disk, path)), 0o755))
		l.must(os.WriteFile(filepath.Join(disk, path), text, 0o644))
	}
	l.must(os.WriteFile(filepath.Join(disk, "files/etc/hosts"), []byte("127.0.0.1 localhost compute\n"), 0o644))
	l.must(os.WriteFile(filepath.Join(disk, "files/etc/resolv.conf"), nil, 0o644))
	machine, err := startNamespace(
		syscall.CLONE_NEWNS|syscall.CLONE_NEWUTS|syscall.CLONE_NEWIPC|syscall.CLONE_NEWNET|syscall.CLONE_NEWPID,
		[]string{"--mount", "--uts", "--ipc", "--net", "--pid"}, os.Stderr, "sh", filepath.Join(disk, "boot.sh"), rootfs, disk)
	l.must(err)
	c := &Cloud{lab: l, machine: machine}
	l.t.Cleanup(c.close)

	l.must(l.bridge.ip("link add cloud type veth peer name eth0 netns %s\nlink set cloud master br0 up", machine.pid()))
	network := namespace{cmd: machine.cmd, enter: []string{"--net"}}
	l.must(network.ip("link set lo up\naddr add %v/24 dev eth0\nlink set eth0 up", ipv4(cloudHost)))
	_, err = io.WriteString(machine.stdin, "\n")
	l.must(err)
	l.Await("the cloud's machine to boot", func() error {
		_, err := os.Stat(c.path("/run/cloud-booted"))
		return err
	})
	if l.Raft {
		c.run("sh", "/start.sh", l.Remotes(NBPort, l.Nodes...), l.Remotes(SBPort, l.Nodes...), ipv4(cloudHost).String())
		l.AwaitCluster(l.Nodes...)
		// Neutron creates this group at its start, but loses that write if it first reaches a follower.
		c.run("ovn-nbctl", "--db", l.Remotes(NBPort, l.Nodes...), "--timeout=60", "pg-add", "neutron_pg_drop",
			"--", "acl-add", "neutron_pg_drop", "to-lport", "1001", "outport == @neutron_pg_drop && ip", "drop",
			"--", "acl-add", "neutron_pg_drop", "from-lport", "1001", "inport == @neutron_pg_drop && ip", "drop")
	} else {
		nb := fmt.Sprintf("tcp:%v:%d", l.MasterIP(), NBPort)
		sb := fmt.Sprintf("tcp:%v:%d", l.MasterIP(), SBPort)
		c.run("sh", "/start.sh", nb, sb, ipv4(cloudHost).String())
		l.AwaitMaster()
	}
	const server = "echo $$ >/run/neutron-server.pid; exec neutron-server --config-file /etc/neutron/cloud.conf"
	c.run("sh", "-c", `setsid --fork sh -c "$0" </dev/null >/var/log/neutron-server.out 2>&1`, server)
	l.Await("Neutron to know the hypervisor", func() error {
		var reply struct {
			Agents []struct{} `json:"agents"`
		}
		err := c.request("GET", "agents?host=compute", nil, &reply)
		if err == nil && len(reply.Agents) == 0 {
			err = errors.New("it lists no agent")
		}
		return err
	})
	return c
}

func (c *Cloud) close() {
	if c.lab.t.Failed() {
		const lastLines = "(tail -n 20 /var/log/*.out; " +
			"grep -E 'Error|Exception|NotFound' /var/log/neutron-server.out | tail -n 20) | cut -c -300"
		logs, _ := c.machine.run(nil, "sh", "-c", lastLines)
		c.lab.t.Logf("the cloud's logs:\n%s", logs)
	}
	c.machine.end()
}

// path returns where the host sees a file of the cloud's machine.
func (c *Cloud) path(path string) string { return "/proc/" + c.machine.pid() + "/root" + path }

func (c *Cloud) run(command ...string) string {
	c.lab.t.Helper()
	out, err := c.machine.run(nil, command...)
	c.lab.must(err)
	return out
}
