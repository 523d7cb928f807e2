package lost

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/health/events"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/dbfile"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/journal"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/snapshot"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// node is a real pair of servers. All of a test's share one port, on which at most one listens.
type node struct {
	t *testing.T
	Local
}

func unsaved(context.Context) error { return nil }

func newNode(t *testing.T, network daemon.Network, fill func(dir string)) node {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	fill(dir)
	layout := ovn.Layout{DBDir: dir, RunDir: dir, LogDir: dir, EtcDir: dir, DataDir: filepath.Dir(testenv.NBSchema)}
	servers := &daemon.Servers{Files: dbfile.Files{Layout: layout}, Network: network}
	t.Cleanup(func() { assert.NoError(t, servers.Stop(context.Background())) })
	require.NoError(t, servers.Start(t.Context(), unsaved))
	require.NoError(t, servers.Activate(t.Context()))
	keeper := snapshot.Local{
		Node: "n1", Servers: servers, Retention: snapshot.Retention{Count: 1, Bytes: 1 << 30},
		Mounts: func() snapshot.Mounts { return snapshot.Mounts{} },
	}
	return node{t, Local{keeper}}
}

func newMaster(t *testing.T) node {
	endpoints := ovn.Pair[daemon.Endpoint]{{Port: testenv.FreePort(t)}, {Port: testenv.FreePort(t)}}
	network := daemon.Network{MasterIP: loopback, MasterIPOnly: true, Endpoints: endpoints}
	n := newNode(t, network, func(dir string) { testenv.Cloud(t, dir, 1, 3) })
	n.nbctl("ls-add", "net", "--", "lsp-add", "net", "old", "--", "lr-add", "doomed")
	return n
}

// promoteCopy starts a successor on the node's files as they are now, and returns the digest that its term begins with.
func (n node) promoteCopy() (node, guard.Digest) {
	successor := newNode(n.t, n.Snapshots.Servers.Network, func(dir string) {
		for _, path := range n.Snapshots.Servers.Paths() {
			testenv.WriteFile(n.t, filepath.Join(dir, filepath.Base(path)), testenv.ReadFile(n.t, path))
		}
	})
	require.NoError(n.t, successor.Snapshots.Servers.SetConnections(n.t.Context(), netip.Addr{}))
	require.NoError(n.t, successor.Snapshots.Servers.Listen(n.t.Context()))
	return successor, successor.digest()
}

func (n node) digest() guard.Digest {
	survey, err := n.Snapshots.Servers.Survey(n.t.Context())
	require.NoError(n.t, err)
	return survey.Copy.Digest
}

func (n node) nbctl(args ...string) {
	socket := daemon.ServerIn(n.Snapshots.Servers.Layout, ovn.NB).Socket
	testenv.Run(n.t, "ovn-nbctl", append([]string{"--db=unix:" + socket}, args...)...)
}

func (n node) transact(operations string) {
	socket := daemon.ServerIn(n.Snapshots.Servers.Layout, ovn.NB).Socket
	testenv.Run(n.t, "ovsdb-client", "transact", "unix:"+socket, `["OVN_Northbound",`+operations+"]")
}

// writeAlone changes four of the users' rows: a new port, its switch, an old port and a router.
func (n node) writeAlone() {
	n.nbctl("lsp-add", "net", "new")
	n.nbctl("lsp-set-addresses", "old", "fa:16:3e:00:00:01")
	n.nbctl("lr-del", "doomed")
}

func (n node) find(fork guard.Digest) (names []string, writes Writes) {
	writes, err := n.Find(n.t.Context(), loopback, fork)
	require.NoError(n.t, err)
	for _, d := range writes.Rows {
		names = append(names, dbfile.Describe(d, dbfile.NamesIn(writes.Rows)).Name)
	}
	return names, writes
}

func TestRowsAfterTheForkAreLostWhateverTheSuccessorHasDoneSince(t *testing.T) {
	master := newMaster(t)
	successor, fork := master.promoteCopy()
	master.writeAlone()
	successor.nbctl("ls-del", "net")

	names, writes := master.find(fork[:12])

	assert.ElementsMatch(t, []string{"new", "net", "old", "doomed"}, names)
	assert.False(t, writes.AtMost)
}

func TestWhatNorthdAndTheDeploymentWriteIsNoLoss(t *testing.T) {
	master := newMaster(t)
	master.nbctl("lsp-add", "net", "child", "old", "0")
	_, fork := master.promoteCopy()
	master.nbctl("set-connection", "ptcp:6641:127.0.0.1")
	master.nbctl("set-ssl", "/key", "/cert", "/ca")
	master.nbctl("set", "NB_Global", ".", "nb_cfg=7")
	master.nbctl("set", "Logical_Switch_Port", "child", "up=true", "tag=1", `dynamic_addresses="0a:00:00:00:00:01"`)
	master.nbctl("lsp-add", "net", "passing")
	master.nbctl("lsp-del", "passing")

	names, _ := master.find(fork)
	assert.Empty(t, names)

	master.nbctl("set", "Logical_Switch_Port", "old", "tag=5")
	names, _ = master.find(fork)
	assert.Equal(t, []string{"old"}, names, "a tag that no port has asked northd for")
}

func TestForkIsFoundInTheJournalAfterACompaction(t *testing.T) {
	master := newMaster(t)
	j := journal.Journal{DB: ovn.NB, Stores: master.Snapshots.Stores().Dirs(), Paths: master.Snapshots.Servers.Paths}
	recording, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	recorder := journal.Recorder{Journal: j, Retention: journal.Retention{Age: time.Hour, Bytes: 1 << 30}, Log: quiet{}}
	go func() { ended <- recorder.Run(recording) }()
	awaitGenerations := func(count int) {
		require.Eventually(t, func() bool { return len(j.Generations()) == count }, time.Minute, 10*time.Millisecond)
	}
	awaitGenerations(1)
	_, fork := master.promoteCopy()
	master.writeAlone()
	require.NoError(t, master.Snapshots.Servers.RewriteFile(t.Context(), ovn.NB))
	awaitGenerations(2)
	stop()
	<-ended

	names, writes := master.find(fork)
	assert.ElementsMatch(t, []string{"new", "net", "old", "doomed"}, names)
	assert.False(t, writes.AtMost)

	require.NoError(t, os.RemoveAll(filepath.Join(j.Stores[0], journal.DirName)))
	names, writes = master.find(fork)
	assert.ElementsMatch(t, []string{"new", "net", "old"}, names,
		"without the journal, nothing tells a deletion from the successor's insert")
	assert.True(t, writes.AtMost)
}

func TestWithoutAForkTheSuccessorsRowsTellAheadFromBehind(t *testing.T) {
	follower := newMaster(t)
	follower.nbctl("lsp-set-type", "old", "virtual")
	successor, _ := follower.promoteCopy()
	successor.nbctl("lsp-add", "net", "later", "--", "ls-add", "other")

	names, _ := follower.find(successor.digest())
	assert.Empty(t, names, "it has only trailed")

	follower.writeAlone()
	names, writes := follower.find(successor.digest())
	assert.ElementsMatch(t, []string{"new", "net", "old", "doomed"}, names)
	assert.True(t, writes.AtMost)
}

func TestWriteThatCameInOneUpdateWithASharedOneIsLost(t *testing.T) {
	follower := newMaster(t)
	successor, _ := follower.promoteCopy()
	const shared = `{"op":"insert","table":"Logical_Switch","uuid":"00000000-0000-4000-8000-0000000000aa","row":{"name":"shared"}}`
	const own = `{"op":"insert","table":"Address_Set","row":{"name":"own"}}`
	successor.transact(shared)
	follower.transact(shared + "," + own)

	names, _ := follower.find(successor.digest())

	assert.Equal(t, []string{"own"}, names)
}

func TestUpdateThatNeutronHasFollowedWithAnotherIsNoLoss(t *testing.T) {
	update := func(n node, revision int) {
		number := fmt.Sprint(`external_ids:"neutron:revision_number"=`, revision)
		n.nbctl("set", "Logical_Switch_Port", "old", number, fmt.Sprint("addresses=a", revision))
	}
	follower := newMaster(t)
	update(follower, 2)
	successor, _ := follower.promoteCopy()
	update(successor, 3)

	names, _ := follower.find(successor.digest())
	assert.Empty(t, names)

	update(follower, 4)
	names, _ = follower.find(successor.digest())
	assert.Equal(t, []string{"old"}, names)
}

func TestMasterIsAtTheForkUntilAUserWritesToIt(t *testing.T) {
	for _, write := range [][]string{
		{"ls-add", "other"},
		{"lsp-set-addresses", "old", "unknown"},
		{"set", "Logical_Router", "doomed", "enabled=false"},
	} {
		master := newMaster(t)
		successor, fork := master.promoteCopy()
		master.writeAlone()
		_, writes := master.find(fork)
		successor.nbctl("set", "Logical_Switch_Port", "old", "up=true")

		digest, err := master.DigestAtFork(t.Context(), loopback, writes)
		require.NoError(t, err)
		assert.Equal(t, successor.digest(), digest)

		successor.nbctl(write...)
		digest, err = master.DigestAtFork(t.Context(), loopback, writes)
		require.NoError(t, err)
		assert.Empty(t, digest, "after %v", write)
	}
}

func keepLostWrites(t *testing.T, n node) (snapshot.Snapshot, guard.LostWrites) {
	t.Helper()
	fork := n.digest()
	n.writeAlone()
	_, writes := n.find(fork)
	saved, err := n.Snapshots.Save(t.Context(), snapshot.BeforeFollowing)
	require.NoError(t, err)
	loss, err := n.Keep(saved, writes)
	require.NoError(t, err)
	return saved, loss
}

func TestLostWritesAreKeptAndToldUntilTheyAreDismissed(t *testing.T) {
	n, ctx := newMaster(t), t.Context()
	saved, loss := keepLostWrites(t, n)
	publish := func() []guard.LostWrites {
		require.NoError(t, n.Publish(ctx, map[guard.Node][]guard.LostWrites{"n1": n.Open(ctx)}))
		for i := range 2 {
			n.nbctl("ls-add", fmt.Sprint(i, time.Now().UnixNano()))
			_, err := n.Snapshots.Save(ctx, snapshot.Periodic)
			require.NoError(t, err)
		}
		published, err := n.local().Published(ctx)
		require.NoError(t, err)
		return published
	}

	assert.Equal(t, []guard.LostWrites{loss}, publish())
	assert.Contains(t, testenv.ReadFile(t, filepath.Join(saved.Dir, RowsName)), "fa:16:3e:00:00:01")

	n.nbctl("clear", "NB_Global", ".", "external_ids")
	assert.Equal(t, []guard.LostWrites{loss}, publish(), "after a client has removed it")

	require.NoError(t, n.local().Dismiss(ctx, loss))
	assert.Empty(t, publish())
	assert.NoDirExists(t, saved.Dir)
}

func TestLossIsOpenAgainIfAFailoverHasLostItsDismissal(t *testing.T) {
	n, ctx := newMaster(t), t.Context()
	_, loss := keepLostWrites(t, n)
	require.NoError(t, n.local().Dismiss(ctx, loss))
	require.Empty(t, n.Open(ctx))

	n.nbctl("clear", "NB_Global", ".", "external_ids")
	assert.Empty(t, n.Open(ctx), "while NB says nothing of it")

	require.NoError(t, n.Publish(ctx, map[guard.Node][]guard.LostWrites{"n1": {loss}}))
	assert.Equal(t, []guard.LostWrites{loss}, n.Open(ctx))
	assert.Equal(t, []guard.LostWrites{loss}, In(n.Snapshots.List()), "so the snapshot is not pruned")
}

type quiet struct{}

func (quiet) Infof(string, ...any)                    {}
func (quiet) Warnf(string, ...any)                    {}
func (quiet) Record(events.Kind, any, string, ...any) {}
