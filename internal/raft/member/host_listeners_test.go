package member

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestRowIsLentOnlyOnceEveryPeerThatAnswersKnowsSuchRows(t *testing.T) {
	testenv.NeedOVN(t)
	h, port := new(hostServer), testenv.FreePort(t)
	h.Address, h.Client.Port = netip.MustParseAddr("127.0.0.2"), port
	h.Peers = []raft.Peer{{Host: "127.0.0.1"}, {Host: "127.0.0.2"}}
	file := testenv.Create(t, filepath.Join(testenv.Dir(t), "nb.db"), testenv.NBSchema)
	socket, _ := testenv.Serve(t, file, fmt.Sprintf("--remote=ptcp:%d:127.0.0.1", port))
	mayLend := func() bool { return h.doPeersKnowLentRows(t.Context()) }
	require.Eventually(t, func() bool { return !mayLend() }, time.Minute, 10*time.Millisecond, "the peer runs an earlier release")

	lock, err := ovsdb.Steal(t.Context(), socket, daemon.LenderLock)
	require.NoError(t, err)
	defer lock.Close()

	assert.Eventually(t, mayLend, time.Minute, 10*time.Millisecond)
}

func TestPortIsFreeOnceTheListenersAreClosed(t *testing.T) {
	testenv.NeedOVN(t)
	h, port := new(hostServer), testenv.FreePort(t)
	file := testenv.Create(t, filepath.Join(testenv.Dir(t), "nb.db"), testenv.NBSchema)
	_, h.ControlSocket = testenv.Serve(t, file)
	for range 100 {
		require.NoError(t, h.Do(t.Context(), "add-remote", fmt.Sprintf("ptcp:%d:127.0.0.1", port)))

		require.NoError(t, h.CloseListeners(t.Context()))

		responder, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		require.NoError(t, err)
		require.NoError(t, responder.Close())
	}
}
