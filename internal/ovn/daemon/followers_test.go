package daemon

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var vip = netip.MustParseAddr("127.0.0.2")

// followed is a master whose own address is loopback, and one follower.
type followed struct {
	t                *testing.T
	master, follower *Servers
}

func newFollowed(t *testing.T) followed {
	t.Parallel()
	network := newNetwork(t)
	network.MasterIP, network.ClientProbe, network.FollowerProbe = vip, 5000, 60000
	f := followed{t, newNode(t, network, installed(), 20), newNode(t, network, installed(), 1)}
	serve(t, f.master)
	require.NoError(t, f.master.SetConnections(t.Context(), loopback))
	requireReplicates(t, f.master, f.follower)
	return f
}

// watch does the sentry's part.
func (f followed) watch() {
	var sentry sync.WaitGroup
	sentry.Go(func() { f.master.WatchConnections(f.t.Context()) })
	f.t.Cleanup(sentry.Wait)
}

func (f followed) ctl(db ovn.DB, args ...string) string {
	return testenv.Run(f.t, "ovn-"+db.Short()+"ctl", append([]string{"--db=unix:" + f.master.server(db).Socket}, args...)...)
}

func (f followed) rows(db ovn.DB) []connection {
	rows, _, err := f.master.server(db).connections(context.Background())
	assert.NoError(f.t, err)
	return rows
}

func (f followed) await(what string, holds func() bool) {
	f.t.Helper()
	require.Eventually(f.t, holds, time.Minute, 20*time.Millisecond, what)
}

// links waits until a write to each database has reached the follower, and returns the connections that it took.
func (f followed) links() (links ovn.Pair[netip.AddrPort]) {
	f.t.Helper()
	name := "n" + strings.ReplaceAll(ovsdb.RandomUUID().String(), "-", "")
	for _, db := range ovn.Both {
		_, err := f.master.transact(f.t.Context(), db, ovsdb.Insert("Address_Set", "a", ovsdb.Columns{"name": name}))
		require.NoError(f.t, err)
		f.await("the write to "+db.String(), func() bool {
			_, err := f.follower.transact(f.t.Context(), db, ovsdb.Require("Address_Set", ovsdb.Where{{"name", "==", name}}, true))
			return err == nil
		})
	}
	f.await("the links", func() bool {
		own := f.follower.OwnLinks()
		links = ovn.Pair[netip.AddrPort]{own[ovn.NB].Local, own[ovn.SB].Local}
		return own[ovn.NB].Peer.Addr() == loopback && own[ovn.SB].Peer.Addr() == loopback
	})
	return links
}

// writeSB is a client at one of the master's addresses.
func (f followed) writeSB(address netip.Addr) error {
	conn, err := f.master.Endpoints[ovn.SB].Dial(f.t.Context(), address)
	if err != nil {
		return err
	}
	defer conn.Close()
	setKey := ovsdb.SetKey("SB_Global", ovsdb.Where{}, "external_ids", "client", address.String())
	_, err = conn.Transact(f.t.Context(), ovn.SB.Name(), setKey)
	return err
}

func TestClientsOwnTheConnectionTable(t *testing.T) {
	f := newFollowed(t)
	f.watch()
	before := f.links()

	for _, db := range ovn.Both {
		f.ctl(db, "set", "connection", ".", "inactivity_probe=70000")
		assert.Equal(t, "70000\n", f.ctl(db, "get", "connection", ".", "inactivity_probe"))
		f.ctl(db, "set-connection", f.master.Endpoints[db].Listener(vip))
		assert.NotEmpty(t, testenv.Run(t, "ovsdb-client", "backup", f.master.Endpoints[db].Remote(vip)), "it needs no database's name")
	}
	assert.Equal(t, before, f.links(), "the follower was never dropped")

	t.Log("a listener on every address gets the port, and gives it back at the next promotion")
	f.ctl(ovn.SB, "set-connection", f.master.Endpoints[ovn.SB].Listener(netip.IPv4Unspecified()))
	f.await("the new listener", func() bool { return f.writeSB(netip.MustParseAddr("127.0.0.3")) == nil })
	f.links()
	require.NoError(t, f.master.SetConnections(t.Context(), loopback))
	f.links()
	assert.NoError(t, f.writeSB(vip))
	assert.Len(t, f.rows(ovn.SB), 1)

	require.NoError(t, f.master.Park(t.Context()))
	assert.True(t, f.master.Observe(t.Context()).IsParked())
}

func TestFollowerThatIsSilentDuringALongDumpIsNotDropped(t *testing.T) {
	f := newFollowed(t)
	if f.master.server(ovn.SB).storedListener().Reopens {
		t.Log("this OVS is patient only with the followers of a large SB")
		padding := ovsdb.Insert("Address_Set", "a", ovsdb.Columns{"name": "large", "addresses": strings.Repeat("a", largeFile)})
		_, err := f.master.transact(t.Context(), ovn.SB, padding)
		require.NoError(t, err)
		require.NoError(t, f.master.MendConnections(t.Context(), loopback))
	}
	f.watch()
	before, sbRows := f.links(), len(f.rows(ovn.SB))
	signal := func(signal syscall.Signal) {
		for _, server := range f.follower.Processes() {
			server.Signal(signal)
		}
	}

	signal(syscall.SIGSTOP)
	for _, db := range ovn.Both {
		f.await("twice the probe and more", func() bool {
			silences, err := process.Silences(netip.AddrPortFrom(loopback, f.master.Endpoints[db].Port))
			assert.NoError(t, err)
			return len(silences) == 0 || silences[before[db]] > 12*time.Second
		})
	}
	signal(syscall.SIGCONT)

	f.await("the rows to go", func() bool { return len(f.rows(ovn.NB)) == 1 && len(f.rows(ovn.SB)) == sbRows })
	assert.Equal(t, before, f.links())
}

func TestFollowersListenerIsAsRestrictedAsTheClients(t *testing.T) {
	f := newFollowed(t)
	f.watch()
	target := f.master.Endpoints[ovn.SB].Listener(vip)
	isRestricted := func() bool {
		var err error
		f.await("an answer", func() bool {
			err = f.writeSB(loopback)
			return err == nil || ovsdb.IsRefusal(err)
		})
		return ovsdb.IsForbidden(err)
	}
	require.False(t, isRestricted())

	for range 2 {
		f.ctl(ovn.SB, "set-connection", "role=ovn-controller", target)
		f.await("the followers' row", func() bool { return len(f.rows(ovn.SB)) == 2 })
		assert.True(t, isRestricted())
		f.links()
	}

	t.Log("through a demotion and a promotion")
	_, err := f.master.Seal(t.Context(), guard.Stamp{Term: 1, Seq: 1})
	require.NoError(t, err)
	require.NoError(t, f.master.Park(t.Context()))
	require.NoError(t, f.master.Activate(t.Context()))
	require.NoError(t, f.master.SetConnections(t.Context(), loopback))
	require.NoError(t, f.master.Listen(t.Context()))
	assert.True(t, isRestricted())
	f.links()

	f.ctl(ovn.SB, "set-connection", target)
	f.await("RBAC to end", func() bool { return f.writeSB(loopback) == nil })
	assert.Len(t, f.rows(ovn.SB), 1)
}

// A master that hands over to the shell agent leaves the row that releases have always had.
func TestRowThatWasLeftBehindGoes(t *testing.T) {
	f := newFollowed(t)
	require.NoError(t, f.master.HandOver(t.Context()))
	for _, db := range ovn.Both {
		assert.True(t, slices.ContainsFunc(f.rows(db), connection.isForFollowers))
		remotes, err := f.master.server(db).Listeners(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{db.ConnectionsRemote()}, remotes)
	}
	f.links()

	require.NoError(t, f.master.MendConnections(t.Context(), loopback))
	f.watch()

	f.await("the rows to go", func() bool { return len(f.rows(ovn.NB))+len(f.rows(ovn.SB)) == 2 })
	f.links()
}
