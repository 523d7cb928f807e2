package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
)

// clusterTimeout bounds an operator's command when Pacemaker does not answer.
const clusterTimeout = 30 * time.Second

// site is the resource as an operator's command finds it in the CIB.
type site struct {
	cib      *pacemaker.CIB
	resource pacemaker.Resource
	cluster  pacemaker.Cluster
	config   agent.Config
}

func findSite(c *cli.Context, w world) (site, error) {
	ctx, cancel := context.WithTimeout(c.Context, clusterTimeout)
	defer cancel()
	cib, err := pacemaker.Cluster{Run: w.run}.CIB(ctx)
	if err != nil {
		return site{}, fmt.Errorf("%w; run this as root on a node where Pacemaker runs", err)
	}
	resource, err := cib.Resource(c.String("resource"))
	if err != nil {
		return site{}, err
	}
	s := site{cib: cib, resource: resource, cluster: pacemaker.Cluster{Resource: resource.ID, Run: w.run}}
	s.config, _ = agent.ParseConfig(s.env(w)) // Pacemaker shows a bad parameter, and its default serves here
	return s, nil
}

// env is the environment that the resource's actions have on this node.
func (s site) env(w world) ocf.Env {
	return func(name string) string {
		if parameter, ok := strings.CutPrefix(name, "OCF_RESKEY_"); ok && s.resource.Parameters[parameter] != "" {
			return s.resource.Parameters[parameter]
		}
		if name == "OCF_RESOURCE_INSTANCE" {
			return s.resource.ID
		}
		return w.env(name)
	}
}

func (s site) viewWithReports(ctx context.Context) pacemaker.View {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	view := s.cib.View(s.resource.ID)
	view.Reports = s.cluster.Reports(ctx, slices.DeleteFunc(view.Nodes(), func(node guard.Node) bool { return !view.Hosts[node].Online }))
	return view
}
