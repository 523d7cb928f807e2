package raft

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/guard/raftguard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// AnswerMethod is the request that a node without a server answers on its client port.
const AnswerMethod = "ovndb-ocf/answer"

const (
	// AskTimeout leaves a large SB the time to count its rows.
	AskTimeout = 10 * time.Second
	// glanceTimeout is how long a peer that is down can delay a member.
	glanceTimeout = 2 * time.Second
	// greetingTimeout is how long a joiner takes, at most, to speak on a new connection to its Raft port.
	greetingTimeout = 300 * time.Millisecond
)

// detail is how much a server is asked. Its counts cost it a scan.
type detail bool

const withCounts, withoutCounts detail = true, false

// AskPeers asks every peer but this node, once each.
func (c Config) AskPeers(ctx context.Context) []raftguard.Answer { return c.askPeers(ctx, withCounts) }

// Glance is cheaper for the peers and gives up sooner. Its answers may lack counts.
func (c Config) Glance(ctx context.Context) []raftguard.Answer {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	return c.askPeers(ctx, withoutCounts)
}

func (c Config) askPeers(ctx context.Context, detail detail) []raftguard.Answer {
	answers := parallel.Map(c.Peers, func(peer Peer) raftguard.Answer {
		switch address, err := peer.Resolve(ctx, c.Address); {
		case err != nil:
			return raftguard.Answer{Standing: raftguard.Silent, Note: err.Error()}
		case address != c.Address:
			return c.ask(ctx, address, c.ClientOf(peer), detail)
		}
		return raftguard.Answer{}
	})
	answers = slices.DeleteFunc(answers, func(a raftguard.Answer) bool { return a.Standing == "" })
	slices.SortStableFunc(answers, func(a, b raftguard.Answer) int { return a.Address.Compare(b.Address) })
	return slices.CompactFunc(answers, func(a, b raftguard.Answer) bool { return a.Address == b.Address && a.Address.IsValid() })
}

// ask tries the client port before the Raft port. A server opens the second
// before the responder leaves the first, so in this order a node never seems silent.
func (c Config) ask(ctx context.Context, address netip.Addr, client daemon.Endpoint, detail detail) raftguard.Answer {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	conn, err := client.Dial(ctx, address)
	if err == nil {
		defer conn.Close()
		answer := c.question(ctx, conn, address, detail)
		if answer.Standing == raftguard.Unresponsive && answer.Cluster == "" {
			answer.Note = cmp.Or(tlsMismatch(ctx, address, client, "client"), answer.Note)
		}
		return answer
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
		return Joiner(raftguard.Answer{Address: address, Cluster: guard.ClusterID(request["cluster"]), Server: request["from"]})
	}
	answer.Standing, answer.Note = raftguard.Unresponsive, fmt.Sprintf("its Raft port is open, but its client port %d is not", client.Port)
	return answer
}

// tlsMismatch says that a port speaks TLS where this node does not, or the other way round, or returns "".
func tlsMismatch(ctx context.Context, address netip.Addr, own daemon.Endpoint, port string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, own.Port).String())
	if err != nil {
		return ""
	}
	defer conn.Close()
	// The handshake ends at the certificate, so nothing is sent to a peer that was not verified.
	errSpeaks := errors.New("it speaks TLS")
	stopAtCertificate := func(tls.ConnectionState) error { return errSpeaks }
	config := &tls.Config{InsecureSkipVerify: true, VerifyConnection: stopAtCertificate}
	err = tls.Client(conn, config).HandshakeContext(ctx)
	switch {
	case errors.Is(err, errSpeaks) && !own.TLS:
		const advice = "its %s port %d speaks TLS and this node does not; give this node --private-key, --certificate and --ca-cert"
		return fmt.Sprintf(advice, port, own.Port)
	case own.TLS && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.As(err, new(tls.RecordHeaderError))):
		return fmt.Sprintf("its %s port %d has no TLS and this node has; every member needs the same protocol", port, own.Port)
	}
	return ""
}

// WhyNoAdmission says what keeps this node from the Raft port of every member that answers, or returns "".
func (c Config) WhyNoAdmission(ctx context.Context, cluster raftguard.Cluster) (why string) {
	for _, member := range cluster {
		conn, err := c.Raft.Dial(ctx, member.Address)
		if err != nil {
			const message = "the Raft port %d of %v does not answer (%s); every member needs the same Raft port, open in its firewall"
			why = fmt.Sprintf(message, c.Raft.Port, member.Address, causeOf(err))
			continue
		}
		conn.Close()
		why = tlsMismatch(ctx, member.Address, c.Raft, "Raft")
		if why != "" {
			why = fmt.Sprintf("on %v, %s", member.Address, why)
		} else if member.Leader {
			return ""
		}
	}
	if !cluster.HasQuorum() {
		return "no member of it that has a leader answers"
	}
	return why
}

func causeOf(err error) string {
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		return errno.Error()
	}
	return err.Error()
}

// Joiner completes the answer of a server that has not been admitted.
func Joiner(answer raftguard.Answer) raftguard.Answer {
	answer.Standing, answer.Note = raftguard.Joining, "it has not been admitted yet"
	if answer.Cluster != "" {
		answer.PastCluster = fmt.Sprintf("begun to join cluster %v", answer.Cluster)
	}
	return answer
}

// question asks whatever is at the other end: a responder, or a server.
func (c Config) question(ctx context.Context, conn *ovsdb.Conn, address netip.Addr, detail detail) raftguard.Answer {
	var answer raftguard.Answer
	reply, err := conn.Control(ctx, AnswerMethod)
	if err == nil {
		answer, err = versioned.Decode[raftguard.Answer](reply)
	} else if ovsdb.IsRefusal(err) {
		answer, err = c.questionServer(ctx, conn, detail)
	}
	if err != nil {
		answer = raftguard.Answer{Standing: raftguard.Unresponsive, Note: "it takes connections, but " + causeOf(err)}
	}
	answer.Address = address
	return answer
}

func (c Config) questionServer(ctx context.Context, conn *ovsdb.Conn, detail detail) (raftguard.Answer, error) {
	results, err := conn.Transact(ctx, "_Server", ovsdb.Select("Database", "name", "model", "connected", "leader", "cid", "sid", "index"))
	if err != nil {
		return raftguard.Answer{}, err
	}
	i := slices.IndexFunc(results[0].Rows, func(row map[string]ovsdb.Datum) bool { return row["name"].Text() == c.DB.Name() })
	if i < 0 {
		return raftguard.Answer{}, fmt.Errorf("it does not serve %s", c.DB.Name())
	}
	row := results[0].Rows[i]
	answer := raftguard.Answer{
		Standing:  raftguard.Member,
		Server:    row["sid"].Text(),
		Index:     row["index"].Int(),
		Connected: row["connected"].Text() == "true",
	}
	if id := row["cid"].Text(); id != (ovsdb.UUID{}).String() {
		answer.Cluster = guard.ClusterID(id)
	}
	answer.Leader = answer.Connected && row["leader"].Text() == "true"
	switch {
	case row["model"].Text() != "clustered":
		answer = raftguard.Answer{Standing: raftguard.Unclustered, Note: "it serves a standalone database; stop that first"}
	// An ID does not prove that a server has data. An index does.
	case answer.Index == 0:
		return Joiner(answer), nil
	}
	if results, err = conn.Transact(ctx, c.DB.Name(), ovsdb.Select(c.DB.Global(), "_uuid", "external_ids")); err != nil {
		return answer, err
	}
	for _, row := range results[0].Rows {
		keys := GlobalKeys(row["external_ids"])
		answer.Lineage, answer.Listing, answer.Fault = guard.Lineage(row["_uuid"].Text()), keys.Listing(), keys.Fault(answer.Server)
		answer.History, answer.Losses = keys.History(), dbfile.LossesIn(row["external_ids"])
	}
	if detail == withoutCounts {
		return answer, nil
	}
	schema, err := conn.Schema(ctx, c.DB.Name())
	if err == nil {
		answer.Schema = string(schema.Version)
		answer.Counts, err = daemon.AskCounts(ctx, conn, c.DB)
	}
	return answer, err
}

// AskSelf asks this node as its peers do, and its server on the socket if the client port does not tell.
func (c Config) AskSelf(ctx context.Context) raftguard.Answer {
	outside := c.ask(ctx, c.Address, c.Client, withCounts)
	if outside.Standing != raftguard.Silent && outside.Standing != raftguard.Unresponsive {
		return outside
	}
	inside := c.AskServer(ctx)
	if inside.Standing == raftguard.Silent {
		return outside
	}
	inside.Closed = inside.Standing == raftguard.Member && !c.isListening(ctx)
	return inside
}

func (c Config) isListening(ctx context.Context) bool {
	conn, err := daemon.Endpoint{Port: c.Client.Port}.Dial(ctx, c.Address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// AskServer asks this node's server on its socket.
func (c Config) AskServer(ctx context.Context) raftguard.Answer {
	ctx, cancel := context.WithTimeout(ctx, AskTimeout)
	defer cancel()
	answer := raftguard.Answer{Address: c.Address, Standing: raftguard.Silent, Note: "its server does not run"}
	_ = daemon.Session(ctx, c.Socket, func(ctx context.Context, conn *ovsdb.Conn) error { // it fails only where there is no server
		answer = c.question(ctx, conn, c.Address, withCounts)
		return nil
	})
	return answer
}

// Dump reads a member's whole database. This node's own comes through its socket.
func (c Config) Dump(ctx context.Context, address netip.Addr) (*ovsdb.Database, error) {
	read := func(conn *ovsdb.Conn, ctx context.Context) (*ovsdb.Database, error) {
		return conn.Dump(ctx, c.DB.Name())
	}
	if address == c.Address {
		return daemon.Inquire(ctx, c.Socket, read)
	}
	conn, err := c.DialPeer(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return read(conn, ctx)
}

// DialPeer connects to another member's client port.
func (c Config) DialPeer(ctx context.Context, address netip.Addr) (*ovsdb.Conn, error) {
	client := c.Client
	for _, peer := range c.Peers {
		if found, _ := peer.Resolve(ctx, c.Address); found == address { // one without an address is not this one
			client = c.ClientOf(peer)
		}
	}
	return client.Dial(ctx, address)
}
