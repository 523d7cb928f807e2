package node

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/resources"
)

// ActionUsage is what the agent prints for "usage".
const ActionUsage = `usage: ovndb-servers {start|stop|monitor|status|promote|demote|notify|validate-all|meta-data|usage}

Pacemaker runs these actions, with the resource's parameters in OCF_RESKEY_ variables.
For the operator's commands, see: ovndb-ocf --help
`

type action func(context.Context, *Replica) (ocf.Code, error)

var actions = map[string]action{
	"start": startAction, "stop": stopAction, "monitor": monitorAction, "status": monitorAction,
	"promote": promoteAction, "demote": demoteAction, "notify": notifyAction,
}

// IsAction reports whether the agent has an action of that name.
func IsAction(name string) bool {
	return actions[name] != nil || name == "validate-all" || name == "meta-data" || name == "usage"
}

// RunAction runs one action of the agent, whose file is self.
func RunAction(system System, name, self string) (code ocf.Code, err error) {
	switch {
	case name == "meta-data":
		// The controller waits for this, so a call to the cluster could deadlock it.
		return ocf.Success, parameters.MetaData(system.Version).Write(system.Stdout)
	case name == "usage" || name == "help":
		fmt.Fprint(system.Stdout, ActionUsage)
		return ocf.Success, nil
	case name == "validate-all":
		return ocf.Success, NewReplica(system).validate()
	case actions[name] == nil:
		return ocf.ErrUnimplemented, fmt.Errorf("there is no action %q", name)
	case !system.Env.IsPresent():
		return ocf.ErrArgs, fmt.Errorf("%s is for Pacemaker to run, and OCF_ROOT is not set; see: ovndb-ocf --help", name)
	}
	// Pacemaker kills an action at its timeout, without warning and without its exit reason.
	timeout := system.Env.Timeout()
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout-min(timeout/10, time.Second),
		fmt.Errorf("the timeout of %v is up: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	r := NewReplica(system)
	if r.Config.Raft != nil {
		return raftAction(ctx, name, r)
	}
	code, err = actions[name](ctx, r)
	if healthy := err == nil && code != ocf.NotRunning; healthy && r.configFault == nil && (name == "start" || name == "monitor") {
		r.startSentry(self)
	}
	return code, err
}

func startAction(ctx context.Context, r *Replica) (ocf.Code, error) {
	if err := r.validate(); err != nil {
		return 0, err
	}
	return ocf.Success, r.Prepared(ctx, func() error {
		r.servers.ForgetSurvey()
		r.ExpectsPostStart = len(r.env.Notification().Start) > 0
		return r.Start(ctx)
	})
}

func stopAction(ctx context.Context, r *Replica) (ocf.Code, error) {
	if err := r.stopSentry(ctx); err != nil {
		r.log.Warnf("stop the sentry: %v", err)
	}
	// The mode may have been changed under running members.
	if err := r.inRaft().StopMembers(ctx); err != nil {
		return 0, err
	}
	// An operator's command may hold the lock, and stop cannot wait for it to the end.
	patience, cancel := context.WithTimeout(ctx, r.env.Timeout()/3)
	defer cancel()
	stopped := false
	err := r.Exclusively(patience, func() error {
		stopped = true
		return r.Stop(ctx)
	})
	if !stopped {
		err = r.Stop(ctx)
	}
	return ocf.Success, err
}

func monitorAction(ctx context.Context, r *Replica) (code ocf.Code, err error) {
	resources.UseOneThread()
	if r.configFault != nil {
		// The shell agent let most mistakes pass. Failing over one now would stop
		// every replica the moment this agent took its place.
		if r.env.IsProbe() || r.servers.Processes() != (ovn.Pair[process.ID]{}) {
			r.log.Warnf("only watching, until this is mended: %v", r.configFault)
			return r.Watch(ctx, r.env.Role())
		}
		return 0, r.configFault
	}
	patience, cancel := context.WithTimeout(ctx, r.env.Timeout()/3)
	defer cancel()
	monitored := false
	err = r.Exclusively(patience, func() (err error) {
		monitored = true
		code, err = r.Monitor(ctx, r.env.Role())
		return err
	})
	if !monitored {
		// Whoever has the lock is replacing the files, and the servers are down on purpose.
		return r.Presume(r.env.Role(), r.readMemory()), nil
	}
	return code, err
}

func promoteAction(ctx context.Context, r *Replica) (ocf.Code, error) {
	if r.configFault != nil {
		return 0, r.configFault
	}
	return ocf.Success, r.Exclusively(ctx, func() error { return r.Promote(ctx) })
}

func demoteAction(ctx context.Context, r *Replica) (ocf.Code, error) {
	return ocf.Success, r.Exclusively(ctx, func() error { return r.Demote(ctx) })
}

func notifyAction(ctx context.Context, r *Replica) (ocf.Code, error) {
	notification, err := r.env.Notification(), r.configFault
	if err == nil && notification.Event == "pre-promote" {
		r.servers.NoteNextPromotion()
	}
	if err == nil {
		err = r.Exclusively(ctx, func() error { return r.Notify(ctx, notification) })
	}
	if err != nil {
		r.log.Warnf("%s notify: %v; monitor will try again", notification.Event, err)
	}
	return ocf.Success, nil
}
