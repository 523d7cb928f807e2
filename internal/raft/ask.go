package raft

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
)

const (
	// askTimeout leaves a large SB the time to count its rows.
	askTimeout = 10 * time.Second
	// greetingTimeout is how long a joiner takes, at most, to speak on a new connection to its Raft port.
	greetingTimeout = 300 * time.Millisecond
)

// AskPeers asks every peer but this node, once each.
func (c Config) AskPeers(ctx context.Context) []raftguard.Answer {
	answers := parallel.Map(c.Peers, func(peer Peer) raftguard.Answer {
		switch address, err := peer.Resolve(ctx, c.Address); {
		case err != nil:
			return raftguard.Answer{Standing: raftguard.Silent, Note: err.Error()}
		case address != c.Address:
			return c.ask(ctx, address, c.clientOf(peer))
		}
		return raftguard.Answer{}
	})
	answers = slices.DeleteFunc(answers, func(a raftguard.Answer) bool { return a.Standing == "" })
	slices.SortStableFunc(answers, func(a, b raftguard.Answer) int { return a.Address.Compare(b.Address) })
	return slices.CompactFunc(answers, func(a, b raftguard.Answer) bool { return a.Address == b.Address && a.Address.IsValid() })
}

// ask tries the client port before the Raft port. A node that creates a cluster opens the second
// before its responder leaves the first, so in this order it never seems silent.
func (c Config) ask(ctx context.Context, address netip.Addr, client daemon.Endpoint) raftguard.Answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	conn, err := client.Dial(ctx, address)
	if err == nil {
		defer conn.Close()
		return c.question(ctx, conn, address)
	}
	answer := raftguard.Answer{Address: address, Standing: raftguard.Silent, Note: causeOf(err)}
	if !errors.As(err, new(*net.OpError)) {
		answer.Standing = raftguard.Unresponsive
	}
	if conn, err = c.Raft.Dial(ctx, address); err != nil {
		return answer
	}
	defer conn.Close()
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	if method, request, _ := conn.Overhear(greeting); method == "add_server_request" { // a member says nothing
		return joiner(raftguard.Answer{Address: address, Cluster: guard.ClusterID(request["cluster"]), Server: request["from"]})
	}
	answer.Standing, answer.Note = raftguard.Unresponsive, fmt.Sprintf("its Raft port is open, but its client port %d is not", client.Port)
	return answer
}

func causeOf(err error) string {
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		return errno.Error()
	}
	return err.Error()
}

func joiner(answer raftguard.Answer) raftguard.Answer {
	answer.Standing, answer.Note = raftguard.Joining, "it has not been admitted yet"
	if answer.Cluster != "" {
		answer.PastCluster = fmt.Sprintf("begun to join cluster %v", answer.Cluster)
	}
	return answer
}

// question asks whatever is at the other end: a responder, or a server.
func (c Config) question(ctx context.Context, conn *ovsdb.Conn, address netip.Addr) raftguard.Answer {
	var answer raftguard.Answer
	reply, err := conn.Control(ctx, answerMethod)
	if err == nil {
		answer, err = versioned.Decode[raftguard.Answer](reply)
	} else if errors.As(err, new(ovsdb.ServerError)) {
		answer, err = c.questionServer(ctx, conn)
	}
	if err != nil {
		answer = raftguard.Answer{Standing: raftguard.Unresponsive, Note: "it takes connections, but " + causeOf(err)}
	}
	answer.Address = address
	return answer
}

func (c Config) questionServer(ctx context.Context, conn *ovsdb.Conn) (raftguard.Answer, error) {
	results, err := conn.Transact(ctx, "_Server", ovsdb.Select("Database", "name", "model", "connected", "leader", "cid", "sid", "index"))
	if err != nil {
		return raftguard.Answer{}, err
	}
	i := slices.IndexFunc(results[0].Rows, func(row map[string]ovsdb.Datum) bool { return row["name"].Text() == c.DB.Name() })
	if i < 0 {
		return raftguard.Answer{}, fmt.Errorf("it does not serve %s", c.DB.Name())
	}
	row := results[0].Rows[i]
	answer := raftguard.Answer{Standing: raftguard.Member, Server: row["sid"].Text(), Index: row["index"].Int(), Connected: row["connected"].Text() == "true"}
	if id := row["cid"].Text(); id != (ovsdb.UUID{}).String() {
		answer.Cluster = guard.ClusterID(id)
	}
	answer.Leader = answer.Connected && row["leader"].Text() == "true"
	switch {
	case row["model"].Text() != "clustered":
		answer = raftguard.Answer{Standing: raftguard.Unclustered, Note: "it serves a standalone database; stop that first"}
	// An ID does not prove that a server has data. An index does.
	case answer.Index == 0:
		return joiner(answer), nil
	}
	if results, err = conn.Transact(ctx, c.DB.Name(), ovsdb.Select(c.DB.Global(), "_uuid")); err != nil {
		return answer, err
	}
	for _, row := range results[0].Rows {
		answer.Lineage = guard.Lineage(row["_uuid"].Text())
	}
	schema, err := conn.Schema(ctx, c.DB.Name())
	if err == nil {
		answer.Schema = string(schema.Version)
		answer.Counts, err = daemon.AskCounts(ctx, conn, c.DB)
	}
	return answer, err
}

// AskSelf asks this node's server, or else whatever stands in for it.
func (c Config) AskSelf(ctx context.Context) raftguard.Answer {
	if answer := c.askServer(ctx); answer.Standing != raftguard.Silent {
		return answer
	}
	return c.ask(ctx, c.Address, c.Client)
}

func (c Config) askServer(ctx context.Context) raftguard.Answer {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answer := raftguard.Answer{Address: c.Address, Standing: raftguard.Silent, Note: "its server does not run"}
	_ = daemon.Session(ctx, c.Socket, func(ctx context.Context, conn *ovsdb.Conn) error { // it fails only where there is no server
		answer = c.question(ctx, conn, c.Address)
		return nil
	})
	return answer
}

// dump reads a member's whole database.
func (c Config) dump(ctx context.Context, address netip.Addr) (*ovsdb.Database, error) {
	client := c.Client
	for _, peer := range c.Peers {
		if found, _ := peer.Resolve(ctx, c.Address); found == address { // one without an address is not this one
			client = c.clientOf(peer)
		}
	}
	conn, err := client.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Dump(ctx, c.DB.Name())
}
