package brake

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/testenv"
)

func TestLockIsKeptWhenAWaitingNorthdEndsAndLostWhenStolen(t *testing.T) {
	testenv.NeedOVN(t)
	socket, _ := testenv.Serve(t, testenv.Create(t, filepath.Join(testenv.Dir(t), "sb.db"), testenv.SBSchema))
	lock, err := ovsdb.Steal(t.Context(), socket, northdsLock)
	require.NoError(t, err)
	defer lock.Close()

	northd, err := net.Dial("unix", socket)
	require.NoError(t, err)
	_, err = fmt.Fprintf(northd, `{"id":1,"method":"lock","params":[%q]}`, northdsLock)
	require.NoError(t, err)
	_, err = northd.Read(make([]byte, 100))
	require.NoError(t, errors.Join(err, northd.Close()))
	assert.False(t, isLost(lock, 5*time.Second))

	thief, err := ovsdb.Steal(t.Context(), socket, northdsLock)
	require.NoError(t, err)
	defer thief.Close()
	assert.True(t, isLost(lock, time.Minute))
	assert.True(t, isLost(lock, 0), "for the other process too")
}
