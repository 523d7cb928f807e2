package watch

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestFollowerConnectsAgainOnceItsQuietConnectionIsCut(t *testing.T) {
	t.Parallel()
	master, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer master.Close()
	// Go's own probes would take 150 s.
	require.NoError(t, master.SetDeadline(time.Now().Add(time.Minute)))
	dial := func(ctx context.Context) (*ovsdb.Conn, error) {
		return ovsdb.Dial(ctx, "tcp", master.Addr().String(), nil)
	}
	go answer(t.Context(), "a", dial, func(context.Context) bool { return true })
	first, err := master.AcceptTCP()
	require.NoError(t, err)
	defer first.Close()
	_, err = first.Read(make([]byte, 1))
	require.NoError(t, err)

	testenv.Cut(t, first)

	second, err := master.Accept()
	require.NoError(t, err)
	second.Close()
}
