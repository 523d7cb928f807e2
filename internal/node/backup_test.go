package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestOnlyAServerThatGetsItsWritesFromAnotherShipsSlowly(t *testing.T) {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	serve := func(name string, options ...string) (string, daemon.Server) {
		socket, control := testenv.Serve(t, dir+"/"+name+".db", options...)
		return socket, daemon.Server{DB: ovn.NB, ControlSocket: control}
	}
	testenv.Create(t, dir+"/master.db", testenv.NBSchema)
	testenv.Create(t, dir+"/follower.db", testenv.NBSchema)
	testenv.Run(t, "ovsdb-tool", "create-cluster", dir+"/leader.db", testenv.NBSchema, "unix:"+dir+"/leader.raft")
	testenv.Run(t, "ovsdb-tool", "join-cluster", dir+"/member.db", ovn.NB.Name(), "unix:"+dir+"/member.raft", "unix:"+dir+"/leader.raft")
	socket, master := serve("master")
	_, follower := serve("follower", "--sync-from=unix:"+socket)
	_, leader := serve("leader")
	_, member := serve("member")

	for _, server := range []daemon.Server{follower, member} {
		follows := func() bool { return isFollower(t.Context(), server) }
		require.Eventually(t, follows, time.Minute, 20*time.Millisecond, server.ControlSocket)
	}
	for _, server := range []daemon.Server{master, leader, {DB: ovn.NB, ControlSocket: dir + "/absent.ctl"}} {
		assert.False(t, isFollower(t.Context(), server), server.ControlSocket)
	}
}
