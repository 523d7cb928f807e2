package node

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/retry"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/statefile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// restartPause is the time between the end of a member's watcher and the start of the next.
const restartPause = 2 * time.Second

// watched returns a database's jobs, for a process that runs its server.
func watched(j journal.Journal, name guard.Node, config parameters.Config, log logger, socketOf func(ovn.DB) string) watch.Database {
	j.Paths = remembered(j.Paths)
	store := snapshot.Store{Dir: j.Stores[0], Retention: config.Retention}
	d := watch.Database{
		Journal: j, Retention: config.Journal, Store: store, Node: name, Log: decisionLog{log, name, func() string { return store.Dir }},
		Socket: func() string { return socketOf(j.DB) }, IsGuarded: true,
	}
	sbSocket := func() string { return socketOf(ovn.SB) }
	d.Brake = newBrake(sbSocket, name, d.Log)
	return d
}

func newBrake(sbSocket func() string, name guard.Node, log events.Log) *brake.Brake {
	return &brake.Brake{Socket: sbSocket, Node: name, Log: log, LockHolder: []string{"ovndb-ocf", "hold"}}
}

// remembered finds the files at most once a second. That follows links, which would take longer than a job's round.
func remembered(find func() ovn.Pair[string]) func() ovn.Pair[string] {
	var mutex sync.Mutex
	var paths ovn.Pair[string]
	var found time.Time
	return func() ovn.Pair[string] {
		mutex.Lock()
		defer mutex.Unlock()
		if time.Since(found) >= time.Second {
			paths, found = find(), time.Now()
		}
		return paths
	}
}

// WatchedDBs lists NB and SB, or the interconnect's pair, or both, as far as this host has them.
func (h Host) WatchedDBs() []ovn.DB {
	dbs := h.Members().DBs()
	if !slices.Contains(dbs, ovn.NB) && (len(dbs) == 0 || h.Resource.ID != "" || statefile.Exists(h.Journal(ovn.NB).Path())) {
		dbs = append(dbs, ovn.Both[:]...)
	}
	return dbs
}

// Watched returns the jobs of those databases, for a process that does not run their servers.
func (h Host) Watched(withBrake bool) (databases []watch.Database) {
	sockets := map[ovn.DB]string{}
	for _, db := range append(h.WatchedDBs(), ovn.SB) {
		_, server := h.locate(db)
		sockets[db] = server.Socket
	}
	for _, db := range h.WatchedDBs() {
		d := watched(h.Journal(db), h.Name, h.Config, streamLog{h.system.Stderr}, func(db ovn.DB) string { return sockets[db] })
		d.IsGuarded = false
		d.AskNeutron = askNeutron(h.system.Env, h.Resource.ID, d.Log)
		if !withBrake {
			d.Brake, d.AskNeutron = nil, nil
		}
		databases = append(databases, d)
	}
	return databases
}

// watchReplica is the sentry's share.
func (r *Replica) watchReplica(ctx context.Context) {
	socketOf := func(db ovn.DB) string { return daemon.ServerIn(r.layout, db).Socket }
	var databases []watch.Database
	for _, db := range ovn.Both {
		j := journal.Journal{DB: db, Stores: r.snapshots.Stores().Dirs(), Paths: r.servers.Paths}
		d := watched(j, r.Node, r.Config, r.log, socketOf)
		d.AskNeutron = askNeutron(r.env, r.env.Resource(), d.Log)
		databases = append(databases, d)
	}
	watch.Watch(ctx, databases...)
}

// WatcherOf returns the Watch of a member.Service. It keeps a process of its own running, whose end cannot be the server's.
func WatcherOf(db ovn.DB, retention journal.Retention, output io.Writer) func(context.Context) {
	return func(ctx context.Context) {
		run := func(ctx context.Context) error {
			days := fmt.Sprint("--journal-days=", int(retention.Age.Hours()/24))
			megabytes := fmt.Sprint("--journal-max-mb=", retention.Bytes>>20)
			watcher := childProcess(ctx, "/proc/self/exe", "watcher", db.Short(), days, megabytes)
			watcher.Stderr = output
			return watcher.Run()
		}
		retry.Forever(ctx, run, retry.Every(restartPause), func(error) {}) // it logs its own failures
	}
}

// RunWatcher is that process. It goes by what "raft run" has left in the run directory.
func (r *Replica) RunWatcher(ctx context.Context, db ovn.DB, output io.Writer) {
	member, _ := raft.Find(r.layout, db, false, r.Config.Retention)
	var log logger = streamLog{output}
	if r.Config.Raft != nil {
		log = r.log
	}
	r.Config.Retention = member.Stores[0].Retention
	j := journal.Journal{DB: db, Stores: member.Stores.Dirs(), Paths: member.Paths}
	socketOf := func(db ovn.DB) string {
		found, _ := raft.Find(r.layout, db, false, r.Config.Retention)
		return found.Socket
	}
	d := watched(j, r.Node, r.Config, log, socketOf)
	d.AskNeutron = askNeutron(r.env, r.env.Resource(), d.Log)
	watch.Watch(ctx, d)
}
