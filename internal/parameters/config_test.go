package parameters

import (
	"bytes"
	"flag"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ocf"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn/daemon"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

var update = flag.Bool("update", false, "rewrite the table in docs/parameters.md")

func parse(parameters ...string) (Config, error) {
	values := map[string]string{"OCF_RESKEY_master_ip": "192.0.2.100"}
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		values["OCF_RESKEY_"+name] = value
	}
	return Parse(func(name string) string { return values[name] })
}

func TestDefaultsAreTheShellAgents(t *testing.T) {
	config, err := parse()

	require.NoError(t, err)
	assert.Equal(t, "/usr/share/ovn/scripts/ovn-ctl", config.Ctl)
	assert.False(t, config.ManageNorthd)
	assert.Equal(t, daemon.Network{
		MasterIP: netip.MustParseAddr("192.0.2.100"), MasterIPOnly: true, ClientProbe: 60000, FollowerProbe: 60000,
		Endpoints: ovn.Pair[daemon.Endpoint]{
			{
				Port: 6641, Key: "/etc/openvswitch/ovnnb-privkey.pem",
				Cert: "/etc/openvswitch/ovnnb-cert.pem", CACert: "/etc/openvswitch/cacert.pem",
			},
			{
				Port: 6642, Key: "/etc/openvswitch/ovnsb-privkey.pem",
				Cert: "/etc/openvswitch/ovnsb-cert.pem", CACert: "/etc/openvswitch/cacert.pem",
			},
		},
	}, config.Network)
}

func TestValuesAreTakenAsPeopleTypeThem(t *testing.T) {
	for _, address := range []string{"fd00::a2", "[fd00::a2]", " [FD00:0::A2] "} {
		config, err := parse("master_ip="+address, "manage_northd=TRUE", "listen_on_master_ip_only=Off",
			"sb_master_protocol=SSL", "peer_wait=2 min")

		require.NoError(t, err)
		assert.Equal(t, "fd00::a2", config.Network.MasterIP.String())
		assert.True(t, config.ManageNorthd)
		assert.False(t, config.Network.MasterIPOnly)
		assert.True(t, config.Network.Endpoints[ovn.SB].TLS)
		assert.Equal(t, 2*time.Minute, config.Policy.Patience)
	}
}

func TestBadValueIsNamed(t *testing.T) {
	for _, parameter := range []string{
		"master_ip=", "master_ip=192.0.2.1/24", "master_ip=[fd00::1", "master_ip=0.0.0.0", "master_ip=$(reboot)",
		"nb_master_port=0", "sb_master_port=65536", "sb_master_port=6641", "nb_master_protocol=udp", "manage_northd=maybe",
		"inactive_probe_interval=-1", "inactive_probe_interval_to_master=1e3", "ovn_ctl=ovn-ctl", "peer_wait=soon",
		"replication_address=eth0", "snapshot_max_count=0",
	} {
		config, err := parse(parameter)

		name, _, _ := strings.Cut(parameter, "=")
		assert.ErrorContains(t, err, name)
		assert.Equal(t, ocf.ErrConfigured, ocf.CodeOf(err))
		assert.Equal(t, ovn.DefaultCtl, config.Ctl, "stop still needs a configuration")
	}
}

func TestMetaDataPassesTheSchemasOfPcs(t *testing.T) {
	testenv.Need(t, "xmllint", "pcs")
	var text bytes.Buffer
	require.NoError(t, MetaData("1").Write(&text))
	path := testenv.WriteFile(t, filepath.Join(t.TempDir(), "meta-data.xml"), text.String())

	for _, schema := range []string{"ocf-1.0.rng", "ocf-1.1.rng"} {
		assert.NoError(t, testenv.Try(t, "xmllint", "--noout", "--relaxng", "/usr/share/pcs/data/"+schema, path))
	}
}

func parameterTable() string {
	table := "| Parameter | Default | Meaning |\n| --- | --- | --- |\n"
	for _, p := range All {
		fallback := "`" + p.Default + "`"
		if p.Default == "" {
			fallback = "none"
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", p.Name, fallback, p.Description())
	}
	return table
}

func TestReferencePageMatchesTheTable(t *testing.T) {
	const path = "../../docs/parameters.md"
	page := testenv.ReadFile(t, path)
	before, table, _ := strings.Cut(page, "| Parameter |")
	_, after, _ := strings.Cut(table, "|\n\n")
	want := before + parameterTable() + "\n" + after
	if *update {
		testenv.WriteFile(t, path, want)
		return
	}
	assert.Equal(t, want, page, "run: go test ./internal/parameters -run Reference -update")
}
