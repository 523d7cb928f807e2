package node

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/parameters"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// testHost is a node without Pacemaker, whose directories are all in one of the test's.
type testHost struct {
	Host
	t   *testing.T
	dir string
}

func newTestHost(t *testing.T) testHost {
	testenv.NeedOVN(t)
	dir := testenv.Dir(t)
	variables := map[string]string{"OVN_DBDIR": dir, "OVN_RUNDIR": dir, "OVN_LOGDIR": dir, "PATH": os.Getenv("PATH")}
	system := System{Env: func(name string) string { return variables[name] }, Stderr: io.Discard}
	h := Host{
		Name: "n1", Config: parameters.Defaults(), Fault: errors.New("no cluster"), StoreDir: filepath.Join(dir, "store"),
		system: system, cib: new(pacemaker.CIB),
	}
	return testHost{h, t, dir}
}

// writeCloud gives the node an NB and an SB with some switches.
func (h testHost) writeCloud(switches int) {
	nb, sb := testenv.Cloud(h.t, testenv.Dir(h.t), 1, switches)
	require.NoError(h.t, os.Rename(nb, h.file(ovn.NB)))
	require.NoError(h.t, os.Rename(sb, h.file(ovn.SB)))
}

func (h testHost) file(db ovn.DB) string { return filepath.Join(h.dir, db.FileName()) }

// serve runs a server on the node's own file and socket.
func (h testHost) serve(db ovn.DB, options ...string) {
	socket := h.Databases().SocketOf(db)
	testenv.Serve(h.t, h.file(db), append(options, "--remote=punix:"+socket)...)
	require.Eventually(h.t, func() bool { return process.Listener(socket).IsAlive() }, time.Minute, 5*time.Millisecond)
}

// setKey writes into a database's global row.
func (h testHost) setKey(db ovn.DB, key, value string) {
	err := h.Databases().With(h.t.Context(), db, func(ctx context.Context, conn *ovsdb.Conn) error {
		_, err := conn.Transact(ctx, db.Name(), ovsdb.SetKey(db.Global(), ovsdb.Where{}, "external_ids", key, value))
		return err
	})
	require.NoError(h.t, err)
}

func (h testHost) messages() (messages []string) {
	all, err := h.Events().Read()
	require.NoError(h.t, err)
	for _, event := range all {
		messages = append(messages, event.Message)
	}
	return messages
}
