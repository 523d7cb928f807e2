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
	membersKey = "ovndb-ocf:members"
	historyKey = "ovndb-ocf:history"
	// timerKey asks the leader for an election timer, and compactKey a member for a compaction.
	timerKey   = "ovndb-ocf:election-timer"
	compactKey = "ovndb-ocf:compact"
	// faultKey is followed by the start of a server's ID.
	faultKey = "ovndb-ocf:fault:"
)

// noteTimeout bounds a write, which without quorum would wait for ever.
const noteTimeout = 10 * time.Second

// notes is that column. Any client can write it, so what does not parse counts as absent.
type notes ovsdb.Datum

func (n notes) get(key string) string { return ovsdb.Datum(n).Get(key) }

func (n notes) listing() raftguard.Listing {
	listing, _ := versioned.Decode[raftguard.Listing](n.get(membersKey))
	return listing
}

func (n notes) history() raftguard.History {
	history, _ := versioned.Decode[raftguard.History](n.get(historyKey))
	return history
}

// setHistory is for rows that a cluster is to be created from. It adds the global row if there is none.
func setHistory(db ovn.DB, rows *ovsdb.Database, history raftguard.History) error {
	id, pairs := ovsdb.RandomUUID(), [][2]string{{historyKey, versioned.Encode(history)}}
	for global, row := range rows.Rows(db.Global()) {
		id = global
		for element := range row.Get("external_ids").Elements() {
			if key := element.Text(); key != historyKey {
				pairs = append(pairs, [2]string{key, element.Get(key)})
			}
		}
	}
	return rows.Apply(ovsdb.Changes{db.Global(): {id.String(): {"external_ids": []any{"map", pairs}}}})
}

func (n notes) fault(server string) *guard.Reason {
	fault, err := versioned.Decode[guard.Reason](n.get(faultKey + shortID(server)))
	if err != nil {
		return nil
	}
	return &fault
}

// shortID returns the digits by which OVS names a server.
func shortID(server string) string { return fmt.Sprintf("%.4s", server) }

func (c Config) readNotes(ctx context.Context) (notes, error) {
	results, err := c.Transact(ctx, ovsdb.Select(c.DB.Global(), "external_ids"))
	if err != nil || len(results[0].Rows) == 0 {
		return "", err
	}
	return notes(results[0].Rows[0]["external_ids"]), nil
}

// note sets a key, or removes it if the value is empty.
func (c Config) note(ctx context.Context, key, value string) error {
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	operation := ovsdb.SetKey(c.DB.Global(), ovsdb.Where{}, "external_ids", key, value)
	if value == "" {
		operation = ovsdb.DropKey(c.DB.Global(), ovsdb.Where{}, "external_ids", key)
	}
	_, err := c.Transact(ctx, operation, ovsdb.Comment("ovndb-ocf: "+key))
	return err
}

func (c Config) publishFault(ctx context.Context, server string, fault *guard.Reason, known notes) error {
	key, text := faultKey+shortID(server), ""
	if fault != nil {
		text = versioned.Encode(*fault)
	}
	if known.get(key) == text {
		return nil
	}
	return c.note(ctx, key, text)
}
