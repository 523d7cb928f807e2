package raft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// Mend keeps a damaged file, and has the server write a sound one from its memory.
func (n Node) Mend(ctx context.Context, fault string) error {
	status, err := n.Status(ctx)
	if err != nil {
		return err
	}
	kept, err := n.DBFile().KeepAs("damaged")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(n.File), 0o755)); err != nil {
		return fmt.Errorf("keep the damaged file: %w", err)
	}
	if status.Connected {
		key := FaultKey + ShortID(status.Server)
		damaged := guard.Reason{Code: guard.Damaged, Message: "the file is damaged, and is being written again"}
		// The server refuses to compact a log without a new entry.
		_ = n.SetGlobalKey(ctx, key, versioned.Encode(damaged))
		defer n.SetGlobalKey(ctx, key, "") //nolint:errcheck // the next scrub publishes what is left
	}
	if err := n.Do(ctx, "compact"); err != nil {
		return err
	} else if left := n.FileFault(ctx); left != "" {
		return fmt.Errorf("the file is still not sound: %s", left)
	}
	dbfile.Mended.Set(kept)
	const message = "the file of %v was damaged (%s); kept it as %s, and wrote a sound one from the server's memory, so nothing is lost"
	n.Log.Record(events.Damage, nil, message, n.DB, fault, cmp.Or(kept, "nothing, since it was gone"))
	return nil
}

// SaveMemory keeps what the server holds and its file lacks, as FILE.memory-TIME.
func (n Node) SaveMemory(ctx context.Context) error {
	if n.FileFault(ctx) == "" {
		return nil
	}
	rows, err := n.Dump(ctx, n.Address)
	if err == nil {
		err = dbfile.WriteNew(ctx, fmt.Sprintf("%s.memory-%s", n.DBFile(), time.Now().UTC().Format(dbfile.KeptTime)), rows)
	}
	if err != nil {
		return fmt.Errorf("the server holds more than its file, and that cannot be saved: %w", err)
	}
	return nil
}
