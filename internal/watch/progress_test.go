package watch

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestFollowerConnectsAgainSoonAfterACut(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"a quiet connection":  "",
		"an answer in flight": `{"id":null,"method":"stolen","params":["lock"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master := listenToFollower(t)
			first, err := master.AcceptTCP()
			require.NoError(t, err)
			defer first.Close()
			_, err = first.Read(make([]byte, 1))
			require.NoError(t, err)

			testenv.Cut(t, first)
			_, err = io.WriteString(first, sent)
			require.NoError(t, err)

			second, err := master.Accept()
			require.NoError(t, err)
			second.Close()
		})
	}
}

// listenToFollower gives up after a minute. With Go's and the kernel's own settings, a cut shows after 150 s or more.
func listenToFollower(t *testing.T) *net.TCPListener {
	master, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { master.Close() })
	require.NoError(t, master.SetDeadline(time.Now().Add(time.Minute)))
	dial := func(ctx context.Context) (*ovsdb.Conn, error) {
		return ovsdb.Dial(ctx, "tcp", master.Addr().String(), nil)
	}
	go answer(t.Context(), "a", dial, func(context.Context) bool { return true })
	return master
}
