// Package node is this host: its resource, container, directories and lock. It builds everything below it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// ClusterTimeout bounds an operator's command when Pacemaker does not answer.
const ClusterTimeout = 30 * time.Second

// System is what the program may touch outside its arguments.
type System struct {
	Env            ocf.Env
	Run            process.Runner
	Stdout, Stderr io.Writer
	Version        string
}

// Host is this node and its resource, as an operator's command finds them in the CIB.
// It does no work itself. It builds the parts that do, such as Copy, Databases and Members, each in a file of its own.
type Host struct {
	Name      guard.Node
	Resource  pacemaker.Resource
	Pacemaker pacemaker.Client
	Config    parameters.Config
	// Fault says why the running cluster was not asked, if it was not.
	Fault error
	// StoreDir replaces the resource's snapshot stores, if it is set.
	StoreDir string
	// Interconnect says that the command is about IC-NB and IC-SB.
	Interconnect bool

	system System
	cib    *pacemaker.CIB
	// inContainer says that the command runs inside the bundle.
	inContainer bool
}

// Find needs a running cluster. The resource's name may be empty if there is only one.
func Find(ctx context.Context, system System, resource string) (Host, error) {
	ctx, cancel := context.WithTimeout(ctx, ClusterTimeout)
	defer cancel()
	cib, err := pacemaker.Client{Run: system.Run}.CIB(ctx)
	if err != nil {
		return Host{}, fmt.Errorf("%w; run this as root on a node where Pacemaker runs", err)
	}
	return hostIn(ctx, system, cib, resource)
}

// FindOrAssume also serves a node where Pacemaker is stopped, or was never set up.
func FindOrAssume(ctx context.Context, system System, resource string) (Host, error) {
	found, err := Find(ctx, system, resource)
	if err == nil || errors.Is(err, pacemaker.ErrSeveral) {
		return found, err
	}
	if cib, missing := pacemaker.StoredCIB(); missing == nil {
		if found, missing := hostIn(ctx, system, cib, resource); missing == nil {
			found.Fault = err
			return found, nil
		}
	}
	if resource != "" {
		return Host{}, err
	}
	bare := Host{
		Name: guard.Node(system.Env.Host()), Pacemaker: pacemaker.Client{Run: system.Run},
		Fault: err, system: system, cib: new(pacemaker.CIB),
	}
	bare.Config, _ = parameters.Parse(bare.env) // only master_ip is missing
	return bare, nil
}

func hostIn(ctx context.Context, system System, cib *pacemaker.CIB, name string) (Host, error) {
	resource, err := cib.Resource(name)
	if err != nil {
		return Host{}, err
	}
	h := Host{Resource: resource, Pacemaker: pacemaker.Client{Resource: resource.ID, Run: system.Run}, system: system, cib: cib}
	if _, bundled := resource.Bundle(); bundled {
		inPodman := statefile.Exists("/run/.containerenv")
		inDocker := statefile.Exists("/.dockerenv") && !statefile.Exists(pacemaker.StoredPath)
		h.inContainer = system.Env.IsInBundle() || inPodman || inDocker
	}
	h.Name, err = h.FindPeer(system.Env.Host())
	if err != nil {
		name, _ := system.Run(ctx, "crm_node", "-n") // without it, commands that need the name say so
		h.Name = guard.Node(strings.TrimSpace(string(name)))
	}
	h.Config, _ = parameters.Parse(h.env) // Pacemaker shows a bad parameter, and its default serves here
	return h, nil
}

// View is the cluster as it was when the host was found, without reports.
func (h Host) View() pacemaker.View { return h.cib.View(h.Resource.ID) }

// FindPeer takes a node's name in any case, with or without its domain.
func (h Host) FindPeer(name string) (guard.Node, error) {
	view, name := h.View(), strings.TrimSpace(name)
	if _, exact := view.Hosts[guard.Node(name)]; exact {
		return guard.Node(name), nil
	}
	short := func(name string) string { return strings.SplitN(name, ".", 2)[0] }
	matches := slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool {
		full := string(node)
		return !strings.EqualFold(short(full), name) && !strings.EqualFold(full, short(name)) && !strings.EqualFold(full, name)
	})
	if len(matches) != 1 {
		return "", fmt.Errorf("%q is not one of the cluster's hosts, which are %v", name, view.Nodes())
	}
	return matches[0], nil
}

// identity returns the variables that tell the agent where it runs.
func (h Host) identity(inContainer bool) map[string]string {
	variables := map[string]string{"OCF_RESOURCE_INSTANCE": h.Resource.ID, "OCF_RESKEY_CRM_meta_on_node": string(h.Name)}
	if inContainer {
		variables["OCF_RESKEY_CRM_meta_physical_host"] = string(h.Name)
		variables["OCF_RESKEY_CRM_meta_container_attribute_target"] = "host"
	}
	return variables
}

// env is the environment that the resource's actions have on this node.
func (h Host) env(name string) string {
	if parameter, ok := strings.CutPrefix(name, "OCF_RESKEY_"); ok && h.Resource.Parameters[parameter] != "" {
		return h.Resource.Parameters[parameter]
	}
	return cmp.Or(h.identity(h.inContainer)[name], h.system.Env(name))
}

// Bundle returns the local container of the bundle, if the command runs on a bundle's host.
func (h Host) Bundle() (container.Container, bool) {
	bundle, bundled := h.Resource.Bundle()
	local := container.Container{Bundle: bundle, Run: h.system.Run}
	local.Number, local.Runs = h.cib.ReplicaOn(bundle, h.Name)
	return local, bundled && !h.inContainer
}

// InBundle runs one of this program's commands in the local container.
func (h Host) InBundle(ctx context.Context, local container.Container, args ...string) ([]byte, error) {
	var env []string
	for name, value := range h.identity(true) {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return local.Exec(ctx, env, append(args, "--resource", h.Resource.ID)...)
}

// Replica returns the local replica as the agent sees it. A bundle's host has no OVN,
// so there it is the files in the mapped directory and the snapshots beside them.
func (h Host) Replica() *Replica {
	system := h.system
	system.Env = h.env
	bundle, onHost := h.Bundle()
	if !onHost {
		return NewReplica(system)
	}
	layout := ovn.FindLayout(h.Config.Ctl, h.env)
	layout.DBDir, layout.RunDir, h.Config.SnapshotDir = bundle.DBDir(), bundle.DBDir(), bundle.SnapshotDirs(h.Config.SnapshotDir)[0]
	return newReplica(system, h.Config, layout)
}

// Stores returns the snapshots that the command can reach.
func (h Host) Stores() snapshot.Stores {
	var dirs []string
	pair := h.Members().ownPair()
	switch bundle, onHost := h.Bundle(); {
	case h.StoreDir != "":
		dirs = []string{h.StoreDir}
	case pair != nil:
		// Where each has its own volume, the one that is not mounted here comes last.
		for _, isHere := range []bool{true, false} {
			for _, member := range pair {
				if statefile.Exists(member.File) == isHere {
					dirs = append(dirs, member.Stores.Dirs()...)
				}
			}
		}
	case onHost:
		dirs = bundle.SnapshotDirs(h.Config.SnapshotDir)
	default:
		dirs = h.Replica().snapshots.Stores().Dirs()
	}
	return snapshot.StoresIn(dirs, h.Config.Retention)
}
