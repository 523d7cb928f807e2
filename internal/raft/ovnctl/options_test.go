package ovnctl

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/raft"
)

const osp17 = `# Ansible managed
OVN_NB_DB_OPTS="--db-nb-cluster-local-addr=[fd00::2] --db-nb-cluster-remote-addr=[fd00::1]"
OVN_SB_DB_OPTS="--db-sb-create-insecure-remote=no --db-sb-cluster-local-proto=ssl --db-sb-cluster-local-addr=[fd00::1] \
  --db-sb-cluster-local-port=6644 --db-sb-addr=[fd00::1] --db-sb-port=6642 --db-sb-election-timer=16000
  --ovn-sb-db-ssl-key=/k --ovn-sb-db-ssl-cert=/c --ovn-sb-db-ssl-ca-cert=/ca --ovn-sb-log='-vconsole:info -vfile:off'" # the creator
OVN_NORTHD_OPTS="-p /k --ovnnb-db=ssl:[fd00::1]:6641,ssl:[fd00::2]:6641 --ovnsb-db=ssl:[fd00::1]:6642,ssl:[fd00::2]:6642"
`

func configFrom(t *testing.T, file string, db ovn.DB) (raft.Config, error) {
	config := raft.DefaultConfig(db, ovn.Layout{})
	options, err := ParseFile(file, db)
	if err == nil {
		err = options.Apply(t.Context(), &config)
	}
	return config, err
}

func TestOptionsFileOfOSP17(t *testing.T) {
	fromWindows := "\ufeff" + strings.ReplaceAll(osp17, "\n", "\r\n")
	exported := strings.ReplaceAll(osp17, "\nOVN_", "\n\n  export OVN_")
	for _, file := range []string{osp17, fromWindows, exported} {
		sb, err := configFrom(t, file, ovn.SB)
		require.NoError(t, err)
		nb, err := configFrom(t, file, ovn.NB)
		require.NoError(t, err)

		assert.Equal(t, netip.MustParseAddr("fd00::1"), sb.Address)
		peers := []raft.Peer{{Host: "fd00::1", Protocol: "ssl", Port: 6642}, {Host: "fd00::2", Protocol: "ssl", Port: 6642}}
		assert.Equal(t, peers, sb.Peers)
		assert.Equal(t, daemon.Endpoint{Port: 6644, TLS: true, Key: "/k", Cert: "/c", CACert: "/ca"}, sb.Raft)
		assert.True(t, sb.Client.TLS)
		assert.EqualValues(t, 16000, sb.ElectionTimer)
		assert.Equal(t, []string{"-vconsole:info", "-vfile:off"}, sb.ServerOptions)
		assert.False(t, sb.PlainListener.IsValid())
		assert.True(t, sb.Bootstrap, "it names no remote")
		assert.False(t, nb.Bootstrap)
	}
}

func TestBadOptionsFileIsNamed(t *testing.T) {
	for file, cause := range map[string]string{
		``:                                  "does not set OVN_NB_DB_OPTS",
		`OVN_NB_DB_OPTS="--db-nb-port=6641`: "is not NAME=",
		`OVN_NB_DB_OPTS="--db-nb-port=x"`:   "--db-nb-port=x: want a port",
		`OVN_NB_DB_OPTS="--db-nb-sync-from-addr=x"`:      "--db-nb-sync-from-addr",
		`OVN_NB_DB_OPTS="--db-nb-addr=$(hostname -i)"`:   "needs a shell",
		`OVN_NB_DB_OPTS=--db-nb-cluster-local-proto=udp`: "want tcp or ssl",
	} {
		_, err := configFrom(t, file, ovn.NB)

		assert.ErrorContains(t, err, cause)
	}
}

func TestOptionsOfTheNewestOvnCtlAreTaken(t *testing.T) {
	options := Options{
		"--ovn-nb-db-ssl-server-name=nb.example.org", "--ovn-sb-db-ssl-server-name=sb.example.org", "--ovn-ic-nb-db-ssl-server-name=ic",
		"--ovn-northd-ssl-server-name=x", "--ovn-sb-relay-db-ssl-server-name=x", "--ovnbr-db-ssl-key=/k", "--db-ovnbr-port=6651",
		"--ovn-ovnbr-logfile=/l", "--ovnbr-controller-log=-v", "--ovs-rundir=/run", "--ovn-rundir=/run", "--db-nb-sync-from-port=6641",
	}
	config := raft.DefaultConfig(ovn.NB, ovn.Layout{})

	require.NoError(t, options.Apply(t.Context(), &config))

	assert.Equal(t, []string{"--ssl-server-name=nb.example.org"}, config.ServerOptions)
}
