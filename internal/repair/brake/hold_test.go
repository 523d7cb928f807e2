package brake

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestLockIsKeptWhenAWaitingNorthdEndsAndLostWhenStolen(t *testing.T) {
	testenv.NeedOVN(t)
	socket, _ := testenv.Serve(t, testenv.Create(t, filepath.Join(testenv.Dir(t), "sb.db"), testenv.SBSchema))
	lock, err := ovsdb.Steal(t.Context(), socket, daemon.NorthdsLock)
	require.NoError(t, err)
	defer lock.Close()

	northd, err := net.Dial("unix", socket)
	require.NoError(t, err)
	_, err = fmt.Fprintf(northd, `{"id":1,"method":"lock","params":[%q]}`, daemon.NorthdsLock)
	require.NoError(t, err)
	_, err = northd.Read(make([]byte, 100))
	require.NoError(t, errors.Join(err, northd.Close()))
	assert.False(t, isLost(lock, 5*time.Second))

	thief, err := ovsdb.Steal(t.Context(), socket, daemon.NorthdsLock)
	require.NoError(t, err)
	defer thief.Close()
	assert.True(t, isLost(lock, time.Minute))
	assert.True(t, isLost(lock, 0), "for the other process too")
}

func TestHoldEndsWhenSBComesBackEmpty(t *testing.T) {
	sb := startSB(t)
	sb.writeHold()
	northdGetsLock := func() bool {
		northd, err := net.Dial("unix", sb.Socket())
		if err != nil {
			return false
		}
		defer northd.Close()
		fmt.Fprintf(northd, `{"id":1,"method":"lock","params":[%q]}`, daemon.NorthdsLock)
		reply := make([]byte, 100)
		_, err = northd.Read(reply)
		return err == nil && bytes.Contains(reply, []byte(`"locked":true`))
	}
	sb.background(func() error { return sb.Run(t.Context(), sb.journal) })
	require.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(sb.Log), "the brake holds") }, time.Minute, 10*time.Millisecond)
	require.False(t, northdGetsLock())

	sb.write(ovsdb.Delete(global, ovsdb.Where{}))
	testenv.Run(t, "ovs-appctl", "-t", sb.control, "ovsdb-server/reconnect")

	// The lock is also free for a moment whenever the brake has yet to reconnect.
	inARow := 0
	require.Eventually(t, func() bool {
		if inARow++; !northdGetsLock() {
			inARow = 0
		}
		return inARow == 10
	}, 20*time.Second, 2*quickRetry)
}
