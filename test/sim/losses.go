package sim

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/lost"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
)

// losses is agent.Losses. A write is one row.
type losses struct{ *node }

func rows(count int) []ovsdb.Difference { return make([]ovsdb.Difference, count) }

// Find believes the fork that it is given, if the log has it. A resync or a compaction may have hidden it.
func (l losses) Find(_ context.Context, address netip.Addr, fork guard.Digest) (lost.Writes, error) {
	l.step()
	count := 0
	for w := l.data.writes; w != nil; w = w.after {
		if fork.Begins(w.digest()) && l.chance(0.8) {
			l.checkIsLost(l.node, l.at(address), count)
			return lost.Writes{Rows: rows(count)}, nil
		}
		count++
	}
	master := l.at(address)
	if master == nil || l.cut {
		return lost.Writes{}, errDown
	}
	return lost.Writes{Rows: rows(l.data.writes.countBeyond(master.data.writes)), AtMost: true}, nil
}

func (l losses) DigestAtFork(_ context.Context, address netip.Addr, _ lost.Writes) (guard.Digest, error) {
	master := l.at(address)
	if master == nil || l.cut {
		return "", errDown
	}
	if !l.data.writes.includes(master.data.writes) {
		return "", nil
	}
	return master.data.describe().Digest, nil
}

func (l losses) Keep(taken snapshot.Snapshot, writes lost.Writes) (guard.LostWrites, error) {
	l.step()
	i, _ := strconv.Atoi(taken.ID)
	loss := guard.LostWrites{ID: guard.LossID(fmt.Sprint(l.next())), Node: l.name, Rows: len(writes.Rows)}
	l.snapshots = slices.Clone(l.snapshots)
	l.snapshots[i].lost = &loss
	l.result.Losses++
	return loss, nil
}

func (l losses) Open(context.Context) (open []guard.LostWrites) {
	for _, s := range l.snapshots {
		if s.lost != nil {
			open = append(open, *s.lost)
		}
	}
	return open
}

func (l losses) Publish(_ context.Context, open map[guard.Node][]guard.LostWrites) error {
	for _, n := range l.nodes {
		for _, loss := range open[n.name] {
			if slices.Contains(l.data.losses, loss.ID) {
				continue
			}
			err := servers(l).write(func(c *content) { c.losses = append(slices.Clip(c.losses), loss.ID) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}
