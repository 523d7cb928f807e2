package daemon

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// NorthdsLock is the lock of SB without which no northd writes.
const NorthdsLock = "ovn_northd"

// lockTimeout passes over a server that is busy. That sends no probes either.
const lockTimeout = 5 * time.Second

// TakesNorthdsWrites is true of a master's SB and of a leader's.
func TakesNorthdsWrites(sb *ovsdb.Conn, ctx context.Context) (bool, error) { //nolint:revive // it has the form of a method
	results, err := sb.Transact(ctx, "_Server", ovsdb.Select("Database", "name", "leader"))
	if err != nil || slices.ContainsFunc(results[0].Rows, func(row map[string]ovsdb.Datum) bool { return row["leader"].Text() != "true" }) {
		return false, err
	}
	return sb.IsWritable(ctx, ovn.SB.Name(), "Connection")
}

// DropStalledNorthd frees SB's lock from a northd that is frozen, or whose node has died, until the context ends.
//
// A lock ends only with its connection, and a patient probe would leave that for two minutes. So while the lock's
// holder owes an answer, its listener's row gets OVS's own probe, if that row is this program's or has PatientKey.
// Without such a row, it only waits.
func (s Server) DropStalledNorthd(ctx context.Context, files func() ovn.Pair[string]) {
	for ctx.Err() == nil {
		watcher := lockWatcher{Server: s, files: files}
		_ = watcher.run(ctx) // others report a server that fails
		_ = process.Sleep(ctx, askInterval)
	}
}

type lockWatcher struct {
	Server
	files func() ovn.Pair[string]
	// rows has each by its UUID.
	rows   map[string]patientRow
	holder lockHolder
}

// rowsPeer is a client on the listener of some row.
type rowsPeer struct {
	process.Peer
	row  string
	seen time.Time
}

// run returns when the server has gone.
func (w *lockWatcher) run(ctx context.Context) error {
	updates := make(chan map[string]ovsdb.RowUpdate)
	columns := []string{"target", "inactivity_probe", "external_ids"}
	ctx, stop, err := w.monitorConnections(ctx, columns, func(ctx context.Context, rows map[string]ovsdb.RowUpdate) {
		select {
		case updates <- rows:
		case <-ctx.Done():
		}
	})
	if err != nil {
		return err
	}
	defer stop()
	w.rows = map[string]patientRow{}
	var next <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case rows := <-updates:
			w.noteRows(rows)
		case <-next:
		}
		next = nil
		if len(w.rows) > 0 {
			next = time.After(w.look(ctx))
		}
	}
}

func (w *lockWatcher) noteRows(updates map[string]ovsdb.RowUpdate) {
	for id, update := range updates {
		row, isPatient := patientRowOf(update.New)
		_, wasKnown := w.rows[id]
		delete(w.rows, id)
		if isPatient {
			w.rows[id] = row
		}
		if row.isLent && !wasKnown {
			w.holder.wasProbed = true
		}
	}
}

func (w *lockWatcher) peers() map[netip.AddrPort]rowsPeer {
	all := map[netip.AddrPort]rowsPeer{}
	for id, row := range w.rows {
		peers, _ := process.Peers(row.listener) // where the kernel does not tell, the probe decides
		for address, peer := range peers {
			all[address] = rowsPeer{peer, id, time.Now()}
		}
	}
	return all
}

// look shortens or restores a probe if need be, and returns the pause until the next look.
func (w *lockWatcher) look(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	peers := w.peers()
	_, isConnected := peers[w.holder.address]
	if !isConnected || !w.holder.awaitsOwnProbe(w.sight(peers)) {
		err := w.findHolder(ctx, peers)
		if err != nil {
			return askInterval
		}
	}
	peer, isConnected := peers[w.holder.address]
	isStalled, pause := false, ownProbeOverdue
	if isConnected {
		isStalled, pause = w.holder.judge(w.sight(peers))
	} else if w.holder.isUnclear {
		pause = recheckInterval
	}
	w.holder.wasProbed = w.holder.wasProbed && w.holder.isUnclear
	for id, row := range w.rows {
		if row.isShortened != (isStalled && id == peer.row) {
			_ = Session(ctx, w.Socket, row.toggle(id)) // the next look tries again
		}
	}
	return pause
}

func (w *lockWatcher) sight(peers map[netip.AddrPort]rowsPeer) sight {
	peer, files := peers[w.holder.address], w.files()
	seen := sight{Peer: peer.Peer, now: peer.seen, probe: w.rows[peer.row].probe, nbWritten: writtenAt(files[ovn.NB])}
	if info, err := os.Stat(files[ovn.SB]); err == nil {
		seen.sbSize = info.Size()
	}
	return seen
}

// findHolder asks for the lock. The server then writes to its holder and to no other peer, which shows whose socket that is.
func (w *lockWatcher) findHolder(ctx context.Context, before map[netip.AddrPort]rowsPeer) error {
	if len(before) == 0 {
		w.holder = lockHolder{}
		return nil
	}
	return Session(ctx, w.Socket, func(ctx context.Context, sb *ovsdb.Conn) error {
		// northd has copied its options from NB.
		results, err := sb.Transact(ctx, ovn.SB.Name(), ovsdb.Select(ovn.SB.Global(), "options"))
		if err != nil {
			return err
		}
		isHeld, err := sb.IsLockHeld(ctx, NorthdsLock)
		if err != nil || !isHeld {
			w.holder = lockHolder{}
			return err
		}
		var written []netip.AddrPort
		for address, peer := range w.peers() {
			earlier, wasThere := before[address]
			// The server writes no more to a socket that is full.
			if wasThere && (peer.Written > earlier.Written || address == w.holder.address && peer.Unacknowledged > 0) {
				written = append(written, address)
			}
		}
		w.holder.choose(written)
		for _, global := range results[0].Rows {
			probe := global["options"].Get("northd_probe_interval")
			w.holder.hasUsualProbe = probe == "" || probe == strconv.Itoa(DefaultProbe)
		}
		return nil
	})
}
