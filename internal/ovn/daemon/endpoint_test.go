package daemon

import (
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// OVS on OpenSSL 1.0.2, as OSP13 has it, speaks TLS 1.2 and never turns ECDHE on.
func TestClientReachesAServerWithoutECDHE(t *testing.T) {
	testenv.NeedOVN(t)
	testenv.Need(t, "openssl")
	dir, loopback := t.TempDir(), netip.MustParseAddr("127.0.0.1")
	key, cert := filepath.Join(dir, "key.pem"), filepath.Join(dir, "cert.pem")
	testenv.Run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=ovn", "-keyout", key, "-out", cert)
	endpoint := Endpoint{Port: testenv.FreePort(t), TLS: true, Key: key, Cert: cert, CACert: cert}
	nb, _ := testenv.Cloud(t, dir, 1, 1)
	_, control := testenv.Serve(t, nb, "--remote="+endpoint.Listener(loopback),
		"--private-key="+key, "--certificate="+cert, "--ca-cert="+cert,
		"--ssl-protocols=TLSv1.2", "--ssl-ciphers=HIGH:!aNULL:!MD5:!ECDHE")
	// The server has bound its listeners by the time that it answers twice.
	for range 2 {
		testenv.Run(t, "ovs-appctl", "-t", control, "version")
	}

	conn, err := endpoint.Dial(t.Context(), loopback)

	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Schema(t.Context(), ovn.NB.Name())
	assert.NoError(t, err)
}

func TestOwnAddressIsNeverAVIP(t *testing.T) {
	choose := func(n Network, masterIP string, local ...string) string {
		var prefixes []netip.Prefix
		for _, prefix := range local {
			prefixes = append(prefixes, netip.MustParsePrefix(prefix))
		}
		n.MasterIP = netip.MustParseAddr(masterIP)
		return n.chooseAddress(prefixes).String()
	}

	assert.Equal(t, "10.0.0.1", choose(Network{}, "10.0.0.9", "127.0.0.1/8", "10.0.0.8/32", "10.0.0.1/24", "10.0.0.7/24", "10.0.0.9/24"))
	assert.Equal(t, "fd00::1", choose(Network{}, "fd00::9", "fd00::9/64", "fd00::8/64", "fd00::1/64", "fe80::1/64"))
	replication := Network{ReplicationNetwork: netip.MustParsePrefix("10.1.0.0/16")}
	assert.Equal(t, "10.1.0.1", choose(replication, "10.0.0.9", "10.0.0.1/24", "10.1.0.1/24"))
	assert.Equal(t, "invalid IP", choose(Network{}, "10.0.0.9", "10.0.0.9/32", "10.1.0.1/24"))
}
