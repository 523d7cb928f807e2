package check

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// relays asks each relay on this node whether it still has its source. One that has lost it goes on serving its old rows.
type relays struct{}

// relayStart is how long a relay may take to connect, after its own start or a failover. Its pauses grow to 8 s.
const relayStart = 15 * time.Second

var relayCutOff = metric("relay_cut_off", "Whether a relay on this node has lost its source, or is frozen.", "relay")

func (relays) Describe() Description {
	return Description{"relay", []string{"OVNDBRelayCutOff"}, []status.Metric{relayCutOff}}
}

type relay struct {
	// name is its own path for its socket.
	name, socket string
	process      process.ID
}

type relayState struct {
	relay
	// fault is "" for a relay that is sound.
	fault   string
	isKnown bool
}

func (c relays) Run(ctx context.Context, n *Node, r *Report) {
	for _, state := range parallel.Map(c.find(n), func(one relay) relayState { return one.ask(ctx) }) {
		if !state.isKnown {
			continue
		}
		connecting := latest(daemon.Server{ControlSocket: state.socket}.Started(), n.settled())
		isCutOff := state.fault != "" && n.Now.Sub(connecting) >= relayStart
		r.Flag(relayCutOff, isCutOff, state.name)
		if isCutOff {
			r.Problem(status.Critical, Advice{}, "the relay at %s on %s %s, so its clients get no changes; see its log, or restart it",
				state.name, n.Node, state.fault)
		}
	}
}

// find looks at every ovsdb-server of the host, and in the run directory for those that it cannot see.
func (relays) find(n *Node) (found []relay) {
	byFile := map[string]relay{}
	sockets, _ := filepath.Glob(filepath.Join(n.Layout.RunDir, "*relay*.sock")) // no match is no relay
	for _, socket := range sockets {
		byFile[dbfile.FileID(socket)] = relay{socket, socket, process.Listener(socket)}
	}
	mayMakeRelay := func(argument string) bool {
		return strings.HasPrefix(argument, "relay:OVN_") || strings.HasPrefix(argument, "--config-file")
	}
	for _, id := range process.Named("ovsdb-server") {
		socket := daemon.ServerOf(id, ovn.SB).Socket
		isOthers := n.Layout.IsPrivate && filepath.Dir(socket) != n.Layout.RunDir
		if socket != "" && !isOthers && slices.ContainsFunc(id.Arguments(), mayMakeRelay) {
			name := strings.TrimPrefix(socket, fmt.Sprintf("/proc/%d/root", id.PID))
			byFile[dbfile.FileID(socket)] = relay{name, socket, id}
		}
	}
	found = slices.SortedFunc(maps.Values(byFile), func(a, b relay) int { return strings.Compare(a.name, b.name) })
	// Containers may each have a relay at one path.
	for i := len(found) - 1; i > 0; i-- {
		if found[i].name == found[i-1].name {
			found[i].name = found[i].socket
		}
	}
	return found
}

func (r relay) ask(ctx context.Context) relayState {
	if r.process.IsStopped() {
		return relayState{r, "is frozen", true}
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	results, err := daemon.Inquire(ctx, r.socket, func(conn *ovsdb.Conn, ctx context.Context) ([]ovsdb.Result, error) {
		return conn.Transact(ctx, "_Server", ovsdb.Select("Database", "name", "model", "connected"))
	})
	state := relayState{relay: r}
	if err != nil {
		return state
	}
	for _, row := range results[0].Rows {
		db, isOVNs := ovn.Named(row["name"].Text())
		if !isOVNs || row["model"].Text() != "relay" {
			continue
		}
		state.isKnown = true
		if row["connected"].Text() != "true" {
			state.fault = fmt.Sprintf("is cut off from %v", db)
		}
	}
	return state
}
