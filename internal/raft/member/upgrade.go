package member

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// upgradeKey, in the global row's external_ids, names the server that is converting.
const upgradeKey = "ovndb-ocf:upgrade"

// upgrade is the progress of the online upgrade to the installed schema.
type upgrade struct {
	done    bool
	retryAt time.Time
	pause   time.Duration
	// holder is the last server seen to have the key, since heldSince.
	holder    string
	heldSince time.Time
}

// upgradeIfDue converts the cluster from any member, leader or not, whose schema is newer.
func (t *upkeep) upgradeIfDue(ctx context.Context, status ovsdb.ClusterStatus) error {
	if t.NoUpgrade || t.upgrade.done || time.Now().Before(t.upgrade.retryAt) {
		return nil
	}
	installed, err := ovsdb.ReadSchema(t.Schema)
	if err != nil {
		return err
	}
	// A member that has just started may not have applied another's conversion yet. Its own write comes after that.
	if due, err := t.isOutdated(ctx, installed); err != nil || !due {
		return err
	}
	if mine, err := t.claimUpgrade(ctx, status.Server); err != nil || !mine {
		return err
	}
	release := ovsdb.RemoveKey(t.DB.Global(), ovsdb.Where{}, "external_ids", upgradeKey, status.Server)
	defer t.Transact(ctx, release) //nolint:errcheck // the claim expires
	if due, err := t.isOutdated(ctx, installed); err != nil || !due {
		return err
	}
	// A conversion that was interrupted may well pass the next time, and one that is refused never does.
	t.upgrade.pause = min(max(2*t.upgrade.pause, scrubInterval/2), time.Hour)
	if err := t.convert(ctx, installed); err != nil {
		const message = "%v is not upgraded to schema %s: %v; trying again in %v"
		t.Log.Record(events.Refusal, nil, message, t.DB, installed.Version, err, t.upgrade.pause)
	}
	t.upgrade.retryAt = time.Now().Add(t.upgrade.pause)
	return nil
}

func (t *upkeep) isOutdated(ctx context.Context, installed *ovsdb.Schema) (due bool, err error) {
	served, err := t.servedSchema(ctx)
	if err != nil {
		return false, err
	}
	t.upgrade.done = served.Version.Compare(installed.Version) >= 0
	return !t.upgrade.done, nil
}

func (t *upkeep) servedSchema(ctx context.Context) (*ovsdb.Schema, error) {
	return daemon.Inquire(ctx, t.Socket, func(conn *ovsdb.Conn, ctx context.Context) (*ovsdb.Schema, error) {
		return conn.Schema(ctx, t.DB.Name())
	})
}

// claimUpgrade goes through Raft, so that members which start together convert once.
func (t *upkeep) claimUpgrade(ctx context.Context, server string) (mine bool, err error) {
	global := t.DB.Global()
	claim := ovsdb.AddKey(global, ovsdb.Where{}, "external_ids", upgradeKey, server)
	operations := []ovsdb.Operation{claim, ovsdb.Select(global, "external_ids")}
	if t.upgrade.holder != "" && time.Since(t.upgrade.heldSince) > roundTimeout {
		expire := ovsdb.RemoveKey(global, ovsdb.Where{}, "external_ids", upgradeKey, t.upgrade.holder)
		operations = append([]ovsdb.Operation{expire}, operations...)
	}
	results, err := t.Transact(ctx, operations...)
	if err != nil {
		return false, err
	}
	for _, row := range results[len(results)-1].Rows {
		if holder := row["external_ids"].Get(upgradeKey); holder != t.upgrade.holder {
			t.upgrade.holder, t.upgrade.heldSince = holder, time.Now()
		}
	}
	return t.upgrade.holder == server, nil
}

// convert checks first, because the server drops unknown tables and columns without a word.
func (t *upkeep) convert(ctx context.Context, installed *ovsdb.Schema) error {
	defer debug.FreeOSMemory()
	contents, err := dbfile.ReadFile(ctx, t.File, ovsdb.KeepAll)
	if err != nil {
		return err
	} else if contents.Damage != nil {
		return contents.Damage
	}
	if err := contents.Fits(installed); err != nil {
		t.upgrade.pause = time.Hour
		return err
	}
	if err := t.SaveCopy(ctx, snapshot.BeforeRewrite); err != nil {
		return fmt.Errorf("no snapshot: %w", err)
	}
	if _, err := process.Run(ctx, t.Layout.Program("ovsdb-client"), "convert", "unix:"+t.Socket, t.Schema); err != nil {
		return err
	}
	t.upgrade.done = true
	t.Log.Record(events.Upgrade, nil, "%v is upgraded from schema %s to %s", t.DB, contents.Schema.Version, installed.Version)
	return nil
}
