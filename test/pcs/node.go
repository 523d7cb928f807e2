package pcs

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/update/install"
)

// AgentPath is where Pacemaker looks for the agent.
const AgentPath = install.AgentPath

// Node is one machine of a lab. Its disk outlasts its power.
type Node struct {
	Name   string
	Number int

	lab      *Lab
	isolated bool
	boots    int

	mutex   sync.Mutex
	machine *namespace
	cable   string
}

func (n *Node) String() string { return n.Name }

// IP returns the node's own IPv4 address.
func (n *Node) IP() netip.Addr { return ipv4(n.Number) }

// Address returns the node's own address in the lab's family.
func (n *Node) Address() netip.Addr {
	if n.lab.IPv6 {
		return ipv6(n.Number)
	}
	return n.IP()
}

// Path returns where the host sees a file of the node's /var/lib or /var/log.
// While the node is off, that goes for /usr and /etc too.
func (n *Node) Path(path string) string { return filepath.Join(n.lab.dir, n.Name, path) }

func (n *Node) running() *namespace {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.machine
}

// IsOn reports whether the node has power.
func (n *Node) IsOn() bool { return n.running() != nil }

// root returns where the host sees the running node's whole filesystem.
func (n *Node) root() string {
	if machine := n.running(); machine != nil {
		return "/proc/" + machine.pid() + "/root"
	}
	return "/nonexistent"
}

// PowerOn boots the node with an empty /run.
func (n *Node) PowerOn() {
	lab := n.lab
	lab.t.Helper()
	if n.IsOn() {
		return
	}
	console, err := os.OpenFile(n.Path("/var/log/console.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	lab.must(err)
	defer console.Close()
	machine, err := startNamespace(
		syscall.CLONE_NEWNS|syscall.CLONE_NEWUTS|syscall.CLONE_NEWIPC|syscall.CLONE_NEWNET|syscall.CLONE_NEWPID,
		[]string{"--mount", "--uts", "--ipc", "--net", "--pid"}, console, "sh", n.Path("/boot.sh"), n.Name, n.Path("/"), lab.powerDir())
	lab.must(err)
	n.mutex.Lock()
	n.boots++
	n.machine, n.cable, n.isolated = machine, fmt.Sprintf("%s-%d", n.Name, n.boots), false
	n.mutex.Unlock()

	lab.must(lab.bridge.ip("link add %[1]s type veth peer name eth0 address 02:00:00:00:00:%02[2]x netns %[3]s\n"+
		"link set %[1]s master br0 up",
		n.cable, n.Number, machine.pid()))
	network := namespace{cmd: machine.cmd, enter: []string{"--net"}}
	lab.must(network.ip("link set lo up\naddr add %v/24 dev eth0\naddr add %v/64 dev eth0 nodad\nlink set eth0 up", n.IP(), ipv6(n.Number)))
	_, err = io.WriteString(machine.stdin, "\n")
	lab.must(err)
	lab.Await(n.Name+" to boot", func() error {
		_, err := os.Stat(n.root() + "/run/booted")
		return err
	})
}

// PowerOff is a power loss: nothing gets to say goodbye.
func (n *Node) PowerOff() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.machine != nil {
		// The cable goes first, or dying sockets would tell their peers.
		_ = n.lab.bridge.ip("link del %s", n.cable)
		n.machine.end()
		n.machine = nil
	}
}

// Shutdown stops Pacemaker, which stops the node's resources, then cuts the power.
func (n *Node) Shutdown() {
	n.lab.t.Helper()
	for _, daemon := range []string{"pacemakerd", "corosync"} {
		pids := n.Pids(daemon)
		n.Signal("TERM", pids...)
		n.AwaitExit(pids...)
	}
	n.PowerOff()
}

// Try runs a command on the node.
func (n *Node) Try(command ...string) (string, error) { return n.TryWith(nil, command...) }

// TryWith runs a command on the node, with input.
func (n *Node) TryWith(stdin io.Reader, command ...string) (string, error) {
	machine := n.running()
	if machine == nil {
		return "", fmt.Errorf("%s is off", n)
	}
	return machine.run(stdin, command...)
}

// Run runs a command on the node, and fails the test if it fails.
func (n *Node) Run(command ...string) string {
	n.lab.t.Helper()
	out, err := n.Try(command...)
	n.lab.must(err)
	return out
}

// Pids lists the node's processes that run a program, and whose command line
// has all the hints. The pids are the node's own.
func (n *Node) Pids(program string, hints ...string) (pids []string) {
	dirs, _ := filepath.Glob(n.root() + "/proc/[0-9]*")
next:
	for _, dir := range dirs {
		text, _ := os.ReadFile(dir + "/cmdline")
		if name, _, _ := strings.Cut(string(text), "\x00"); filepath.Base(name) != program {
			continue
		}
		for _, hint := range hints {
			if !strings.Contains(string(text), hint) {
				continue next
			}
		}
		pids = append(pids, filepath.Base(dir))
	}
	return pids
}

// Signal signals processes of the node.
func (n *Node) Signal(signal string, pids ...string) {
	n.lab.t.Helper()
	n.Run(append([]string{"kill", "-" + signal}, pids...)...)
}

// AwaitExit waits until processes of the node have gone.
func (n *Node) AwaitExit(pids ...string) {
	n.lab.t.Helper()
	for _, pid := range pids {
		n.lab.Await("a process on "+n.Name+" to exit", func() error {
			if command, _ := os.ReadFile(n.root() + "/proc/" + pid + "/cmdline"); len(command) > 0 {
				return fmt.Errorf("%s is still %.80q", pid, command)
			}
			return nil
		})
	}
}

// Install replaces the node's resource agent, by rename.
func (n *Node) Install(agent Agent) {
	n.lab.t.Helper()
	text, err := os.ReadFile(string(agent))
	n.lab.must(err)
	n.WriteFile(AgentPath, text, 0o755)
}

// WriteFile replaces a file of the node, whether it is on or off.
func (n *Node) WriteFile(path string, contents []byte, mode os.FileMode) {
	n.lab.t.Helper()
	if path = n.Path(path); n.IsOn() {
		path = n.root() + strings.TrimPrefix(path, n.Path("/"))
	}
	n.lab.must(os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that is forked while the file is open for writing would make it "busy" to run.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path+".new", contents, mode)
	syscall.ForkLock.RUnlock()
	n.lab.must(err)
	n.lab.must(os.Rename(path+".new", path))
}

// AwaitIdleDaemons waits for two seconds in which the servers and northds of all nodes use next to no CPU.
func (l *Lab) AwaitIdleDaemons() {
	l.t.Helper()
	// At rest, each server of a large cloud can take 70 ms every few seconds. One at work takes most of the 200 ticks.
	const idleTicks = 50
	l.Await("the daemons to be idle", func() error {
		before := l.daemonTicks()
		l.sleep(2 * time.Second)
		if used := l.daemonTicks() - before; used < 0 || used > idleTicks {
			return fmt.Errorf("they have used %d ticks", used)
		}
		return nil
	})
}

func (l *Lab) daemonTicks() (ticks int) {
	for _, node := range l.Nodes {
		for _, pid := range slices.Concat(node.Pids("ovsdb-server"), node.Pids("ovn-northd")) {
			stat, _ := os.ReadFile(node.root() + "/proc/" + pid + "/stat") // one that has gone adds nothing
			_, numbers, _ := strings.Cut(string(stat), ") ")
			if fields := strings.Fields(numbers); len(fields) > 12 {
				user, _ := strconv.Atoi(fields[11]) // the kernel wrote it
				system, _ := strconv.Atoi(fields[12])
				ticks += user + system
			}
		}
	}
	return ticks
}
