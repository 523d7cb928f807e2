package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Replaced is the end of a repair or a recovery.
type Replaced struct {
	// Aside is the old file's new name, if there was one.
	Aside string
	// Serves says that a server runs, and is a member now.
	Serves bool
	// Cluster is the one that the new file is of.
	Cluster guard.ClusterID
}

// Sentences tells an operator.
func (r Replaced) Sentences(db ovn.DB) (sentences []string) {
	if r.Aside != "" {
		sentences = append(sentences, fmt.Sprintf("%v: the old file is saved as %s", db, r.Aside))
	}
	if r.Serves {
		return append(sentences, fmt.Sprintf("%v: this node is a member of cluster %v.", db, r.Cluster))
	}
	const next = `A waiting "raft run" takes it up; otherwise start the server.`
	return append(sentences, fmt.Sprintf("%v: the file for cluster %v is in place. %s", db, r.Cluster, next))
}

// replace swaps the file under whichever server runs, without ending that
// process, so it does not matter what started it.
func (n Node) replace(ctx context.Context, stage func() error) (replaced Replaced, err error) {
	unlock, err := n.lock(ctx)
	if err != nil {
		return replaced, err
	}
	defer unlock()
	defer n.file().Unstage() //nolint:errcheck // the next stage removes it too
	if err := stage(); err != nil {
		return replaced, err
	}
	if !n.Runs() {
		replaced.Aside, err = n.commit(ctx)
		return replaced, err
	}
	if err := errors.Join(n.CheckReach(ctx), n.saveMemory(ctx)); err != nil {
		return replaced, err
	}
	listeners, err := n.Listeners(ctx)
	if err != nil {
		return replaced, err
	}
	// No client may see the database while it is replayed from its empty beginning.
	err = n.onEach(ctx, "remove-remote", listeners)
	if err == nil {
		replaced.Aside, err = n.swap(ctx)
	}
	if err == nil {
		if err = n.awaitMembership(ctx); err != nil {
			return replaced, fmt.Errorf("the server has no listener until it is restarted, and has not joined yet: %w", err)
		}
		replaced.Serves = true
	}
	return replaced, errors.Join(err, n.onEach(ctx, "add-remote", listeners))
}

func (n Node) onEach(ctx context.Context, command string, args []string) error {
	for _, arg := range args {
		if err := n.Do(ctx, command, arg); err != nil {
			return err
		}
	}
	return nil
}

func (n Node) swap(ctx context.Context) (aside string, err error) {
	// A server that was kicked has dropped the database already.
	if err := n.Do(ctx, "remove-db", n.DB.Name()); err != nil && !ovsdb.IsRefusal(err) {
		return "", err
	}
	aside, err = n.commit(ctx)
	return aside, errors.Join(err, n.Do(ctx, "add-db", cmp.Or(n.ServedAs, n.File)))
}

func (n Node) awaitMembership(ctx context.Context) error {
	runner := n.runner(Service{}, nil)
	for pause := tick; ; {
		status, err := n.Status(ctx)
		if err == nil && status.Connected {
			pause = kickPause / 2
			if runner.kickReplaced(ctx, status) {
				n.reportLosses(ctx, status)
				return nil
			}
		}
		if ended := process.Sleep(ctx, pause); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

// commit is Runner.commit for an operator's command.
func (n Node) commit(ctx context.Context) (aside string, err error) {
	old, _ := hostDisk{n}.ScanLog(ctx) // a file that is no member's is of no cluster
	return n.runner(Service{}, nil).commit(old.Cluster)
}

// reportLosses is for a server that ovn-ctl has started. "raft run" looks again at what is left.
func (n Node) reportLosses(ctx context.Context, status ovsdb.ClusterStatus) {
	known, err := n.readNotes(ctx)
	if err == nil {
		err = n.runner(Service{}, nil).checkHeld(ctx, status, known.history(), false)
	}
	if err != nil {
		n.Log.Warnf("%v: %v", n.DB, err)
	}
}

// saveMemory keeps what the server holds and its file lacks, as FILE.memory-TIME.
func (n Node) saveMemory(ctx context.Context) error {
	if n.fileFault(ctx) == "" {
		return nil
	}
	rows, err := n.dump(ctx, n.Address)
	if err == nil {
		err = dbfile.WriteNew(ctx, fmt.Sprintf("%s.memory-%s", n.file(), time.Now().UTC().Format("20060102T150405.000Z")), rows)
	}
	if err != nil {
		return fmt.Errorf("the server holds more than its file, and that cannot be saved: %w", err)
	}
	return nil
}
