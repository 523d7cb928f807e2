package daemon

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// NorthdsLock is the lock of SB without which no northd writes.
const NorthdsLock = "ovn_northd"

// The inactivity probes, in milliseconds, of a listener that this program creates, and of one that OVS is told nothing about.
const (
	PatientProbe = 60000
	DefaultProbe = 5000
)

// PatientKey is in the external_ids of an operator's Connection row that DropDeadNorthd may treat as its own.
const PatientKey = "ovndb-ocf:patient"

// shortenedKey, in a Connection row's external_ids, says that its probe is to go back to PatientProbe.
const shortenedKey = "ovndb-ocf:shortened"

const (
	lockInterval = 2 * time.Second
	// lockTimeout passes over a server that is busy. That sends no probes either.
	lockTimeout = 5 * time.Second
	// deadAfter is the number of retransmissions that go unanswered in about a second and a half.
	deadAfter = 3
)

// IsShortened reports, by a row's external_ids, whether DropDeadNorthd has shortened its probe for a moment.
func IsShortened(externalIDs ovsdb.Datum) bool { return externalIDs.Get(shortenedKey) != "" }

// TakesNorthdsWrites is true of a master's SB and of a leader's.
func TakesNorthdsWrites(sb *ovsdb.Conn, ctx context.Context) (bool, error) { //nolint:revive // it has the form of a method
	results, err := sb.Transact(ctx, "_Server", ovsdb.Select("Database", "name", "leader"))
	if err != nil || slices.ContainsFunc(results[0].Rows, func(row map[string]ovsdb.Datum) bool { return row["leader"].Text() != "true" }) {
		return false, err
	}
	return sb.IsWritable(ctx, ovn.SB.Name(), "Connection")
}

// DropDeadNorthd frees SB's lock from a northd whose node has died, until the context ends.
//
// A lock ends only with its connection, and a patient probe would leave that for two minutes. The kernel of a
// busy northd takes packets, and that of a dead one does not. So while the lock's holder takes none,
// the row that this program has created gets OVS's own probe.
func (s Server) DropDeadNorthd(ctx context.Context) {
	for process.Sleep(ctx, lockInterval) == nil {
		round, cancel := context.WithTimeout(ctx, lockTimeout)
		_ = Session(round, s.Socket, mendProbes) // others report a server that fails
		cancel()
	}
}

func mendProbes(ctx context.Context, sb *ovsdb.Conn) error {
	results, err := sb.Transact(ctx, ovn.SB.Name(), ovsdb.Select("Connection", "_uuid", "target", "inactivity_probe", "external_ids"))
	if err != nil {
		return err
	}
	for _, row := range results[0].Rows {
		ids := row["external_ids"]
		isShortened := IsShortened(ids)
		isOurs := slices.Contains([]string{forClients, forBusyClients}, ids.Get(listenerKey)) || ids.Get(PatientKey) != ""
		isPatient := isOurs && row["inactivity_probe"].Int() == PatientProbe
		if !isPatient && !isShortened {
			continue
		}
		if err := mendProbe(ctx, sb, row["_uuid"].Text(), addressOf(row["target"].Text()), isShortened); err != nil {
			return err
		}
	}
	return nil
}

func mendProbe(ctx context.Context, sb *ovsdb.Conn, id string, listener netip.AddrPort, isShortened bool) error {
	peers, _ := process.Peers(listener) // where the kernel does not tell, the probe decides
	if len(peers) == 0 && !isShortened {
		return nil
	}
	hasLock, err := TakesNorthdsWrites(sb, ctx)
	if err != nil || !hasLock {
		return err
	}
	isDead, err := isHolderDead(ctx, sb, listener, peers)
	if err != nil || isDead == isShortened {
		return err
	}
	from, to, mark := PatientProbe, DefaultProbe, ovsdb.SetKey("Connection", ovsdb.Is(id), "external_ids", shortenedKey, "true")
	if isShortened {
		from, to, mark = to, from, ovsdb.DropKey("Connection", ovsdb.Is(id), "external_ids", shortenedKey)
	}
	isUnchanged := append(ovsdb.Is(id), [3]any{"inactivity_probe", "==", from})
	_, err = sb.Transact(ctx, ovn.SB.Name(), mark, ovsdb.Update("Connection", isUnchanged, ovsdb.Columns{"inactivity_probe": to}),
		ovsdb.Comment("ovndb-ocf: drop a dead northd"))
	return err
}

// isHolderDead asks for the lock. The server then writes to its holder and to no other peer, which shows whose socket that is.
func isHolderDead(ctx context.Context, sb *ovsdb.Conn, listener netip.AddrPort, before map[netip.AddrPort]process.Peer) (bool, error) {
	isHeld, err := sb.IsLockHeld(ctx, NorthdsLock)
	if err != nil || !isHeld {
		return false, err
	}
	var dead []netip.AddrPort
	for address, peer := range before {
		if peer.Retransmits >= deadAfter {
			dead = append(dead, address)
		}
	}
	if len(dead) == 0 {
		return false, nil
	}
	// A server that has answered again has written.
	if _, err := sb.Databases(ctx); err != nil {
		return false, err
	}
	after, err := process.Peers(listener)
	wasWrittenTo := func(address netip.AddrPort) bool {
		return after[address].Unacknowledged > before[address].Unacknowledged
	}
	return slices.ContainsFunc(dead, wasWrittenTo), err
}

// addressOf returns where a target listens. One that names no host does so on every IPv4 address.
func addressOf(target string) netip.AddrPort {
	_, rest, _ := strings.Cut(target, ":")
	portText, host, _ := strings.Cut(rest, ":")
	port, _ := strconv.ParseUint(portText, 10, 16) // nothing listens on port 0
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		address = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(address, uint16(port))
}
