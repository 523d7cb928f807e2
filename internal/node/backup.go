package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/backup"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

// Ship keeps this node's journals in a place. Where nothing else records them, it does so itself.
func (h Host) Ship(ctx context.Context, b backup.Backup, keep time.Duration, once bool) error {
	service := backup.Service{Node: h.Name, Keep: keep, Once: once}
	for _, nb := range []ovn.DB{ovn.NB, ovn.NB.In(true)} {
		if slices.ContainsFunc(h.WatchedDBs(), func(db ovn.DB) bool { return db.IsInterconnect() == nb.IsInterconnect() }) {
			service.Journals = append(service.Journals, h.Journal(nb), h.Journal(nb.Other()))
		}
	}
	if h.Config.Journal.Age == 0 {
		return errors.New("a backup is made of the journal, which journal_days=0 has turned off")
	}
	service.Log = decisionLog{streamLog{h.system.Stderr}, h.Name, func() string { return h.Stores()[0].Dir }}
	service.Record = func(ctx context.Context) { h.Watch(ctx, false) }
	return b.Run(ctx, service)
}
