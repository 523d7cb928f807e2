package node

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func switchesAt(t *testing.T, databases Databases) (switches int) {
	err := databases.With(t.Context(), ovn.NB, func(ctx context.Context, conn *ovsdb.Conn) error {
		counts, err := daemon.AskCounts(ctx, conn, ovn.NB)
		switches = counts.Switches
		return err
	})
	require.NoError(t, err)
	return switches
}

func TestMasterIsAskedBeforeTheNodesOwnServer(t *testing.T) {
	own, master := newTestHost(t), newTestHost(t)
	own.writeCloud(1)
	own.serve(ovn.NB)
	port := testenv.FreePort(t)
	own.Config.Network.MasterIP, own.Config.Network.Endpoints[ovn.NB].Port = netip.MustParseAddr("127.0.0.1"), port
	assert.Equal(t, 1, switchesAt(t, own.Databases()), "there is no master yet")

	master.writeCloud(2)
	master.serve(ovn.NB, fmt.Sprintf("--remote=ptcp:%d:127.0.0.1", port))

	require.Eventually(t, func() bool { return switchesAt(t, own.Databases()) == 2 }, time.Minute, 10*time.Millisecond)
	own.Config.Raft = new(parameters.RaftConfig)
	assert.Equal(t, 1, switchesAt(t, own.Databases()), "a Raft member takes writes itself")
}

func TestDatabaseThatDoesNotAnswerIsNamed(t *testing.T) {
	_, err := newTestHost(t).Databases().Dial(t.Context(), ovn.SB)

	assert.ErrorContains(t, err, "SB does not answer")
}
