// Package pcs runs a real cluster on one machine: Corosync, Pacemaker, pcs,
// fencing and OVN on each of a few nodes, every one in its own namespaces.
//
// The nodes and their bridge have no link to the host and no default route. They
// end when the process that made them does, however it ends.
package pcs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// patience bounds every wait. It is generous because labs share the machine.
const patience = 3 * time.Minute

// Programs lists what a lab needs on the host.
var Programs = []string{"corosync", "pacemakerd", "pcs", "crm_mon", "ovsdb-server", "ovn-northd", "ip", "nft", "nsenter", "tini"}

// T is the part of testing.T that a lab needs.
type T interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Agent is the path of a resource agent on the host.
type Agent string

// ShellAgent is OVN's own.
const ShellAgent Agent = "/usr/share/ovn/scripts/ovndb-servers.ocf"

// Options describes a lab. The zero value has three nodes, fencing, IPv4, TCP,
// and a VIP that starts after the promotion.
type Options struct {
	// Ours is this project's binary. Every node has it as ovndb-ocf.
	Ours Agent
	// Agent is the resource agent that the nodes start with; Ours if empty.
	Agent Agent
	Size  int

	NoFencing, IPv6, TLS, LoadBalancer, VIPFirst bool
	// Parameters are further resource parameters, as "name=value".
	Parameters []string
	// Patience replaces the usual bound on a wait.
	Patience time.Duration
	// Raft makes the resource a plain clone in mode=raft. Bare nodes have no Corosync and no Pacemaker.
	Raft, Bare bool
	// Systemd makes that each node's first process. It starts no unit but the journal and those that a test enables.
	Systemd bool
	// LogsMonitors has Actions list the monitors too.
	LogsMonitors bool
	// Bundle runs the databases in containers.
	Bundle *Bundle
}

// Lab is a running cluster.
type Lab struct {
	Options
	Nodes []*Node

	t      T
	dir    string
	bridge *namespace
	ctx    context.Context
	tasks  sync.WaitGroup

	mutex  sync.Mutex
	fenced []string
	dials  int
}

// New boots a cluster with no resource, and waits for quorum.
func New(t T, options Options) *Lab {
	t.Helper()
	if options.Size == 0 {
		options.Size = 3
	}
	if options.Agent == "" {
		options.Agent = options.Ours
	}
	ctx, cancel := context.WithCancel(context.Background())
	lab := &Lab{Options: options, t: t, ctx: ctx}
	var err error
	lab.dir, err = os.MkdirTemp("", "ovndb-lab-")
	lab.must(err)
	t.Cleanup(func() {
		cancel()
		lab.tasks.Wait()
		lab.close()
	})
	lab.must(os.Mkdir(lab.powerDir(), 0o700))
	lab.buildBridge()
	for number := 1; number <= options.Size; number++ {
		lab.Nodes = append(lab.Nodes, &Node{Name: fmt.Sprint("n", number), Number: number, lab: lab})
	}
	for _, node := range lab.Nodes {
		node.format()
	}
	lab.tasks.Go(lab.servePowerSwitch)
	lab.Boot(lab.Nodes...)
	if lab.Bundle != nil && lab.Bundle.Docker {
		lab.loadDockerImages()
	}
	return lab
}

// Boot powers nodes on, and waits until they are members of a quorate cluster.
func (l *Lab) Boot(nodes ...*Node) {
	l.t.Helper()
	for _, node := range nodes {
		node.PowerOn()
	}
	if l.Bare {
		return
	}
	l.Await("quorum", func() error {
		status, err := nodes[0].status()
		for _, node := range nodes {
			if err == nil && (!status.Quorate || !status.Online[node.Name]) {
				err = fmt.Errorf("%s is not in a quorate cluster", node)
			}
		}
		return err
	})
}

func (l *Lab) close() {
	if l.t.Failed() {
		l.keepLogs()
	}
	for _, node := range l.Nodes {
		node.PowerOff()
	}
	l.bridge.end()
	if l.Systemd {
		l.removeCgroups()
	}
	if err := os.RemoveAll(l.dir); err != nil {
		l.t.Logf("clean up: %v", err)
	}
}

func (l *Lab) powerDir() string { return filepath.Join(l.dir, "power") }

// servePowerSwitch carries out the fence agent's requests.
func (l *Lab) servePowerSwitch() {
	for l.sleep(50 * time.Millisecond) {
		for _, node := range l.Nodes {
			request := filepath.Join(l.powerDir(), node.Name)
			if _, err := os.Stat(request); !errors.Is(err, fs.ErrNotExist) {
				node.PowerOff()
				l.mutex.Lock()
				l.fenced = append(l.fenced, node.Name)
				l.mutex.Unlock()
				os.Remove(request)
			}
		}
	}
}

// Fenced lists the nodes that Pacemaker has fenced, in order.
func (l *Lab) Fenced() []string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return append([]string(nil), l.fenced...)
}

func (l *Lab) sleep(d time.Duration) bool {
	select {
	case <-l.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (l *Lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("lab: %v", err)
	}
}

// Await polls until check returns nil, and otherwise fails with its last error.
func (l *Lab) Await(what string, check func() error) {
	l.t.Helper()
	patience := max(l.Patience, patience)
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Millisecond; ; pause = min(pause*5/4, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || !l.sleep(pause) {
			l.t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
	}
}

// Others returns the nodes that are not among those given.
func (l *Lab) Others(except ...*Node) (others []*Node) {
	for _, node := range l.Nodes {
		if !slices.Contains(except, node) {
			others = append(others, node)
		}
	}
	return others
}

func (l *Lab) anyNode() *Node {
	for _, node := range l.Nodes {
		if node.IsOn() && !node.isolated {
			return node
		}
	}
	return nil
}

// Run runs a command on a node that is on.
func (l *Lab) Run(command ...string) string {
	l.t.Helper()
	return l.anyNode().Run(command...)
}

// Pcs runs pcs with the words of a line.
func (l *Lab) Pcs(format string, args ...any) string {
	l.t.Helper()
	return l.Run(append([]string{"pcs"}, strings.Fields(fmt.Sprintf(format, args...))...)...)
}
