package node

import (
	"context"
	"errors"
	"os"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
)

// Replica is the agent wired to the real node.
type Replica struct {
	*agent.Agent
	// configFault is the first bad parameter or meta-attribute. Defaults stand in for it.
	configFault error

	system    System
	env       ocf.Env
	log       *ocf.Log
	layout    ovn.Layout
	servers   *daemon.Servers
	client    pacemaker.Client
	snapshots snapshot.Local
}

// NewReplica goes by the parameters in the environment.
func NewReplica(system System) *Replica {
	env := system.Env
	config, err := parameters.Parse(env)
	if err == nil && config.Raft != nil {
		err = env.CheckPlainClone()
	} else if err == nil {
		err = env.CheckClone()
	}
	r := newReplica(system, config, ovn.FindLayout(config.Ctl, env))
	r.configFault = err
	return r
}

func newReplica(system System, config parameters.Config, layout ovn.Layout) *Replica {
	env := system.Env
	r := &Replica{system: system, env: env, log: ocf.NewLog(env, system.Stderr), layout: layout}
	config.IgnoresCopiesElsewhere = r.layout.IsPrivate
	node := guard.Node(env.Host())
	r.servers = &daemon.Servers{Files: dbfile.Files{Layout: r.layout}, Network: config.Network}
	r.client = pacemaker.Client{Resource: env.Resource(), Run: system.Run}
	r.snapshots = snapshot.Local{
		Node: node, Servers: r.servers, Retention: config.Retention, Dir: config.SnapshotDir,
		Mounts: func() snapshot.Mounts { return snapshot.ReadMounts(env.IsInBundle()) },
	}
	r.Agent = &agent.Agent{
		Node: node, Config: config, Remember: r.writeMemory, HasSentry: r.hasSentry, FindSaved: r.findSaved, Together: parallel.Do,
		Pacemaker: r.client, Servers: r.servers, Files: r.servers,
		Northd: daemon.Northd{Layout: r.layout}, Snapshots: r.snapshots,
		Losses: lost.Local{Snapshots: r.snapshots}, Clock: agent.SystemClock{},
		Log: decisionLog{r.log, node, func() string { return r.snapshots.Stores()[0].Dir }},
	}
	sbSocket := func() string { return daemon.ServerIn(r.layout, ovn.SB).Socket }
	r.ApplyBrake = newBrake(sbSocket, node, r.Log).TakeLock
	return r
}

func (r *Replica) readMemory() agent.Memory {
	memory, _ := statefile.Read[agent.Memory](r.layout.RunFile("memory")) // the agent copes without
	return memory
}

func (r *Replica) writeMemory(memory agent.Memory) {
	if statefile.WriteVolatile(r.layout.RunFile("memory"), memory) != nil {
		// On a full disk, no memory is better than an outdated one.
		_ = os.Remove(r.layout.RunFile("memory"))
	}
}

// Exclusively runs a step with the agent's memory, while no other runs.
// Pacemaker runs one action at a time, but knows nothing of the sentry or of an operator.
func (r *Replica) Exclusively(ctx context.Context, step func() error) error {
	// A run directory that is missing or read-only must not keep stop or a probe from its work.
	unlock, err := statefile.Lock(ctx, r.layout.RunFile("lock"))
	if err == nil {
		defer unlock()
	} else if errors.Is(err, statefile.ErrBusy) {
		return err
	}
	r.Recall(r.readMemory())
	err = step()
	r.writeMemory(r.Memory())
	return err
}

// Prepared is Exclusively on a node that may never have run the servers.
func (r *Replica) Prepared(ctx context.Context, step func() error) error {
	if err := os.MkdirAll(r.layout.RunDir, 0o755); err != nil {
		return err
	}
	return r.Exclusively(ctx, step)
}

// validate checks the configuration, then what it needs on this node.
func (r *Replica) validate() error {
	if r.configFault != nil {
		return r.configFault
	}
	if err := r.layout.Check(); err != nil {
		return &ocf.Error{Code: ocf.ErrInstalled, Err: err}
	}
	return parameters.CheckCredentials(r.Config)
}
