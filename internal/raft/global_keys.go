package raft

import (
	"context"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// A member's control socket is its own node's, so members tell each other things
// through these keys of the global row's external_ids. Each changes rarely.
const (
	MembersKey = "ovndb-ocf:members"
	HistoryKey = "ovndb-ocf:history"
	// TimerKey asks the leader for an election timer, and CompactKey a member for a compaction.
	TimerKey   = "ovndb-ocf:election-timer"
	CompactKey = "ovndb-ocf:compact"
	// FaultKey is followed by the start of a server's ID.
	FaultKey = "ovndb-ocf:fault:"
)

// WriteTimeout bounds a write, which without quorum would wait for ever.
const WriteTimeout = 10 * time.Second

// GlobalKeys is that column. Any client can write it, so what does not parse counts as absent.
type GlobalKeys ovsdb.Datum

// Get returns "" for a key that is absent.
func (k GlobalKeys) Get(key string) string { return ovsdb.Datum(k).Get(key) }

// Listing returns the leader's list of members.
func (k GlobalKeys) Listing() raftguard.Listing {
	listing, _ := versioned.Decode[raftguard.Listing](k.Get(MembersKey))
	return listing
}

// History returns the terms that led to the leader's rows.
func (k GlobalKeys) History() raftguard.History {
	history, _ := versioned.Decode[raftguard.History](k.Get(HistoryKey))
	return history
}

// SetHistory is for rows that a cluster is to be created from. It adds the global row if there is none.
func SetHistory(db ovn.DB, rows *ovsdb.Database, history raftguard.History) error {
	id, pairs := ovsdb.RandomUUID(), [][2]string{{HistoryKey, versioned.Encode(history)}}
	for global, row := range rows.Rows(db.Global()) {
		id = global
		for element := range row.Get("external_ids").Elements() {
			if key := element.Text(); key != HistoryKey {
				pairs = append(pairs, [2]string{key, element.Get(key)})
			}
		}
	}
	return rows.Apply(ovsdb.Changes{db.Global(): {id.String(): {"external_ids": []any{"map", pairs}}}})
}

// Fault returns what a server has published of itself, or nil.
func (k GlobalKeys) Fault(server string) *guard.Reason {
	fault, err := versioned.Decode[guard.Reason](k.Get(FaultKey + ShortID(server)))
	if err != nil {
		return nil
	}
	return &fault
}

// ShortID returns the digits by which OVS names a server.
func ShortID(server string) string { return fmt.Sprintf("%.4s", server) }

// GlobalKeys reads them from this node's server.
func (c Config) GlobalKeys(ctx context.Context) (GlobalKeys, error) {
	results, err := c.Transact(ctx, ovsdb.Select(c.DB.Global(), "external_ids"))
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return GlobalKeys(results[0].Rows[0]["external_ids"]), nil
}

// SetGlobalKey sets a key, or removes it if the value is empty.
func (c Config) SetGlobalKey(ctx context.Context, key, value string) error {
	ctx, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	operation := ovsdb.SetKey(c.DB.Global(), ovsdb.Where{}, "external_ids", key, value)
	if value == "" {
		operation = ovsdb.DropKey(c.DB.Global(), ovsdb.Where{}, "external_ids", key)
	}
	_, err := c.Transact(ctx, operation, ovsdb.Comment("ovndb-ocf: "+key))
	return err
}

// PublishFault tells the peers of a server's fault, or that it has none, unless they know.
func (c Config) PublishFault(ctx context.Context, server string, fault *guard.Reason, known GlobalKeys) error {
	key, text := FaultKey+ShortID(server), ""
	if fault != nil {
		text = versioned.Encode(*fault)
	}
	if known.Get(key) == text {
		return nil
	}
	return c.SetGlobalKey(ctx, key, text)
}
