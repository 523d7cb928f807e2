package process

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLookupAgreesWithTheSocketTable(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		local, remote := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
		// Nobody reads, so most of this stays in the queue.
		require.NoError(t, conn.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		_, _ = conn.Write(make([]byte, 64<<20))

		require.Eventually(t, func() bool {
			socket, found := Lookup(local, remote)
			isIt := func(s Socket) bool { s.inode = ""; return s == socket }
			return found && socket.Unacknowledged > 0 && slices.ContainsFunc(Established(), isIt)
		}, time.Minute, 10*time.Millisecond)
		conn.Close()
		_, found := Lookup(local, remote)
		assert.False(t, found)
	}
}
