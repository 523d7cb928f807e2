package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft/member"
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
func replace(ctx context.Context, n raft.Node, stage func() error) (replaced Replaced, err error) {
	unlock, err := n.Lock(ctx)
	if err != nil {
		return replaced, err
	}
	defer unlock()
	defer n.DBFile().Unstage() //nolint:errcheck // the next stage removes it too
	if err := stage(); err != nil {
		return replaced, err
	}
	if !n.Runs() {
		replaced.Aside, err = member.Commit(ctx, n)
		return replaced, err
	}
	if err := errors.Join(CheckReach(ctx, n), n.SaveMemory(ctx)); err != nil {
		return replaced, err
	}
	listeners, err := n.Listeners(ctx)
	if err != nil {
		return replaced, err
	}
	// No client may see the database while it is replayed from its empty beginning.
	err = n.DoEach(ctx, "remove-remote", listeners)
	if err == nil {
		replaced.Aside, err = swap(ctx, n)
	}
	if err == nil {
		if err = awaitMembership(ctx, n); err != nil {
			return replaced, fmt.Errorf("the server has no listener until it is restarted, and has not joined yet: %w", err)
		}
		replaced.Serves = true
	}
	return replaced, errors.Join(err, n.DoEach(ctx, "add-remote", listeners))
}

func swap(ctx context.Context, n raft.Node) (aside string, err error) {
	// A server that was kicked has dropped the database already.
	if err := n.Do(ctx, "remove-db", n.DB.Name()); err != nil && !ovsdb.IsRefusal(err) {
		return "", err
	}
	aside, err = member.Commit(ctx, n)
	return aside, errors.Join(err, n.Do(ctx, "add-db", cmp.Or(n.ServedAs, n.File)))
}

func awaitMembership(ctx context.Context, n raft.Node) error {
	for pause := tick; ; {
		status, err := n.Status(ctx)
		if err == nil && status.Connected {
			pause = kickPause
			if member.KickGhosts(ctx, n, status) {
				member.ReportLosses(ctx, n, status)
				return nil
			}
		}
		if ended := process.Sleep(ctx, pause); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
