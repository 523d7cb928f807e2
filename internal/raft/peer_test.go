package raft

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPeersAreTakenAsPeopleTypeThem(t *testing.T) {
	peers, err := ParsePeers(" 192.0.2.1, TCP:192.0.2.2:6641;'[FD00::3]'\r\nfd00:0::4 ssl:[fd00::5]:6642,,Ctl-6.example:7000,")

	require.NoError(t, err)
	assert.Equal(t, []Peer{
		{"192.0.2.1", "", 0}, {"192.0.2.2", "tcp", 6641}, {"fd00::3", "", 0}, {"fd00::4", "", 0},
		{"fd00::5", "ssl", 6642}, {"ctl-6.example", "", 7000},
	}, peers)
	badPeers := []string{
		"192.0.2.256", "192.0.2", "0.0.0.0", "192.0.2.0/24", "tcp:fd00::1:6641", "tcp:192.0.2.1:0",
		"unix:/x", "[fd00::1", "$(reboot)", "tcp:", "-x",
	}
	for _, bad := range badPeers {
		_, err := ParsePeers("192.0.2.1," + bad)
		assert.ErrorContains(t, err, bad)
	}
}
