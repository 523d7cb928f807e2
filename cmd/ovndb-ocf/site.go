package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/install"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/statefile"
)

// clusterTimeout bounds an operator's command when Pacemaker does not answer.
const clusterTimeout = 30 * time.Second

// site is the resource as an operator's command finds it in the CIB.
type site struct {
	cib      *pacemaker.CIB
	resource pacemaker.Resource
	cluster  pacemaker.Cluster
	config   agent.Config
	// node is this host.
	node guard.Node
	// inContainer says that the command runs inside the bundle.
	inContainer bool
	// fault says why the running cluster was not asked, if it was not.
	fault error
	world world
}

// findSite needs a running cluster.
func findSite(c *cli.Context, w world) (site, error) {
	ctx, cancel := context.WithTimeout(c.Context, clusterTimeout)
	defer cancel()
	cib, err := pacemaker.Cluster{Run: w.run}.CIB(ctx)
	if err != nil {
		return site{}, fmt.Errorf("%w; run this as root on a node where Pacemaker runs", err)
	}
	return siteIn(ctx, c, w, cib)
}

// findSiteOrDefaults also serves a node where Pacemaker is stopped, or was never set up.
func findSiteOrDefaults(c *cli.Context, w world) (site, error) {
	found, err := findSite(c, w)
	if err == nil {
		return found, nil
	}
	if errors.Is(err, pacemaker.ErrSeveral) {
		return site{}, err
	}
	if cib, missing := pacemaker.StoredCIB(); missing == nil {
		if found, missing := siteIn(c.Context, c, w, cib); missing == nil {
			found.fault = err
			return found, nil
		}
	}
	if c.IsSet("resource") {
		return site{}, err
	}
	cib, _ := pacemaker.ParseCIB([]byte("<cib/>")) // it is valid
	bare := site{cib: cib, node: guard.Node(w.env.Host()), cluster: pacemaker.Cluster{Run: w.run}, fault: err, world: w}
	bare.config, _ = agent.ParseConfig(bare.env) // only master_ip is missing
	return bare, nil
}

func siteIn(ctx context.Context, c *cli.Context, w world, cib *pacemaker.CIB) (site, error) {
	resource, err := cib.Resource(c.String("resource"))
	if err != nil {
		return site{}, err
	}
	s := site{cib: cib, resource: resource, cluster: pacemaker.Cluster{Resource: resource.ID, Run: w.run}, world: w}
	if _, bundled := resource.Bundle(); bundled {
		s.inContainer = w.env.IsInBundle() || statefile.Exists("/run/.containerenv") || statefile.Exists("/.dockerenv") && !statefile.Exists(pacemaker.StoredPath)
	}
	if s.node, err = findNode(s.view(), w.env.Host()); err != nil {
		name, _ := w.run(ctx, "crm_node", "-n") // without it, commands that need the name say so
		s.node = guard.Node(strings.TrimSpace(string(name)))
	}
	s.config, _ = agent.ParseConfig(s.env) // Pacemaker shows a bad parameter, and its default serves here
	return s, nil
}

func (s site) view() pacemaker.View { return s.cib.View(s.resource.ID) }

// identity returns the variables that tell the agent where it runs.
func (s site) identity(inContainer bool) map[string]string {
	variables := map[string]string{"OCF_RESOURCE_INSTANCE": s.resource.ID, "OCF_RESKEY_CRM_meta_on_node": string(s.node)}
	if inContainer {
		variables["OCF_RESKEY_CRM_meta_physical_host"] = string(s.node)
		variables["OCF_RESKEY_CRM_meta_container_attribute_target"] = "host"
	}
	return variables
}

// env is the environment that the resource's actions have on this node.
func (s site) env(name string) string {
	if parameter, ok := strings.CutPrefix(name, "OCF_RESKEY_"); ok && s.resource.Parameters[parameter] != "" {
		return s.resource.Parameters[parameter]
	}
	if value := s.identity(s.inContainer)[name]; value != "" {
		return value
	}
	return s.world.env(name)
}

// replica returns the local replica as the agent sees it.
func (s site) replica() *replica { return newReplica(s.world, ocf.Env(s.env)) }

// bundle returns the local replica of the bundle, if the command runs on a bundle's host.
func (s site) bundle() (container.Replica, bool) {
	bundle, bundled := s.resource.Bundle()
	replica := container.Replica{Bundle: bundle, Run: s.world.run}
	replica.Number, replica.Runs = s.cib.ReplicaOn(bundle, s.node)
	return replica, bundled && !s.inContainer
}

// runsShellAgent looks at the agent that Pacemaker runs for this node's replica.
func (s site) runsShellAgent(ctx context.Context) bool {
	if replica, onHost := s.bundle(); onHost {
		return replica.Runs && replica.RunsAnotherAgent(ctx)
	}
	slot := install.Slot{Root: cmp.Or(s.world.env("OCF_ROOT"), install.DefaultRoot)}
	return statefile.Exists(slot.Path()) && !slot.IsOurs()
}

// inBundle runs one of this program's commands in the local container.
func (s site) inBundle(ctx context.Context, replica container.Replica, args ...string) ([]byte, error) {
	var env []string
	for name, value := range s.identity(true) {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return replica.Exec(ctx, env, append(args, "--resource", s.resource.ID)...)
}

// findNode takes a node's name in any case, with or without its domain.
func findNode(view pacemaker.View, name string) (guard.Node, error) {
	name = strings.TrimSpace(name)
	if _, exact := view.Hosts[guard.Node(name)]; exact {
		return guard.Node(name), nil
	}
	short := func(name string) string { return strings.SplitN(name, ".", 2)[0] }
	matches := slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool {
		return !strings.EqualFold(short(string(node)), name) && !strings.EqualFold(string(node), short(name)) && !strings.EqualFold(string(node), name)
	})
	if len(matches) != 1 {
		return "", usageError("%q is not one of the cluster's hosts, which are %v", name, view.Nodes())
	}
	return matches[0], nil
}
