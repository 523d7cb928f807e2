package daemon

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

func TestClientStaysThroughAPromotionAndNotThroughADemotion(t *testing.T) {
	ctx := t.Context()
	s := newNode(t, newNetwork(t), installed(), 1)
	require.NoError(t, s.Start(ctx, unsaved))
	client, err := ovsdb.Dial(ctx, "unix", s.server(ovn.SB).Socket, nil)
	require.NoError(t, err)
	defer client.Close()
	writable, err := client.IsWritable(ctx, ovn.SB.Name(), "Connection")
	require.NoError(t, err)
	require.False(t, writable)

	require.NoError(t, s.Activate(ctx))
	writable, err = client.IsWritable(ctx, ovn.SB.Name(), "Connection")
	require.NoError(t, err)
	assert.True(t, writable)

	require.NoError(t, s.Park(ctx))
	_, err = client.IsWritable(ctx, ovn.SB.Name(), "Connection")
	assert.Error(t, err)
}

func TestOldOrUnknownServerDropsItsClientsWhenPromoted(t *testing.T) {
	for version, stay := range map[string]bool{
		"ovsdb-server (Open vSwitch) 2.9.0\n":  false,
		"ovsdb-server (Open vSwitch) 2.11.7\n": false,
		"ovsdb-server (Open vSwitch) 2.12.0\n": false,
		"ovsdb-server (Open vSwitch) 2.13.0\n": true,
		"ovsdb-server (Open vSwitch) 3.1.0\n":  true,
		"":                                     false,
	} {
		assert.Equal(t, stay, changesClientsMode(version), version)
	}
}
