package node

import (
	"context"
	"runtime/debug"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// watchFloor is a job of the sentry. It has an agent of its own, since it runs beside the sentry's other work.
func (r *Replica) watchFloor(ctx context.Context) {
	own := guarded{Replica: NewReplica(r.system)}
	keep := func(ctx context.Context, answered map[guard.Node]bool) (again bool) {
		own.do(ctx, "keep the floor", func(ctx context.Context) (err error) {
			stamp := own.Agent.Memory().Head.Stamp
			again, err = own.KeepFloor(ctx, answered)
			if own.Agent.Memory().Head.Stamp != stamp {
				go debug.FreeOSMemory() // most raises read both files
			}
			return err
		})
		return again
	}
	watch.Floor{Node: r.Node, Servers: own.servers, Memory: own.readMemory, MemoryPath: r.layout.RunFile("memory"), Keep: keep}.Run(ctx)
}
