package undo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/loss"
)

// reconnectTime is northd's, once it has given a server up.
const reconnectTime = 3 * time.Second

// news is what this node's log of NB tells between an undo and its release.
type news struct {
	tailer *journal.Tailer
	finder loss.Finder
	// isLive is false while it reads what the log had already.
	isLive bool
	// hasHarm says that a transaction has since taken what no call of Neutron's API can.
	hasHarm bool
	// term is NB's under Raft, and began no later than elected.
	term    uint64
	elected time.Time
	entries []raftEntry
}

type raftEntry struct {
	index uint64
	date  time.Time
}

// followNews reads the log up to its present end. close follows it.
func followNews(ctx context.Context, nb journal.Journal) (*news, error) {
	n := new(news)
	n.tailer = nb.Tail(n.visit)
	if err := n.read(ctx); err != nil {
		n.close()
		return nil, err
	}
	n.isLive = true
	return n, nil
}

func (n *news) close() { n.tailer.Close() }

func (n *news) visit(nb *ovsdb.Database, entry history.Entry) {
	if t := n.finder.Visit(nb, entry); n.isLive && t != nil && t.IsBeyondAPI {
		n.hasHarm = true
	}
	if entry.Index > 0 && !entry.Date.IsZero() {
		n.entries = append(n.entries, raftEntry{entry.Index, entry.Date})
	}
}

// read takes what the log has gained.
func (n *news) read(ctx context.Context) error {
	err := n.tailer.CatchUp(ctx, time.Now(), func(logs history.Logs) []history.Log { return logs.Files })
	if err != nil {
		return fmt.Errorf("read this node's NB: %w", err)
	}
	// The first half of a resync is no loss, and the master's server is asked for its ports in any case.
	if !n.tailer.IsHalfway() {
		n.tailer.Flush()
	}
	if term := n.tailer.Term(); term != n.term {
		n.term, n.elected = term, n.dateOf(n.tailer.TermsFirst())
	}
	return nil
}

// dateOf returns a time by which the log had an index. An election has no date of its own, so it goes by the next write.
func (n *news) dateOf(index uint64) time.Time {
	now := time.Now()
	at := slices.IndexFunc(n.entries, func(e raftEntry) bool { return e.index >= index })
	if at < 0 || n.isLive || n.entries[at].date.After(now) {
		return now
	}
	return n.entries[at].date
}

// northdHasLeader says when northd has surely left a leader of NB that has died. Until then it sees NB as the loss has left it.
func (n *news) northdHasLeader() time.Time {
	probe := daemon.DefaultProbe
	for _, global := range n.tailer.Rows().Rows(ovn.NB.Global()) {
		own, _ := strconv.Atoi(global.Get("options").Get("northd_probe_interval")) // northd, too, passes over other text
		probe = max(probe, own)
	}
	return n.elected.Add(2*time.Duration(probe)*time.Millisecond + reconnectTime)
}
