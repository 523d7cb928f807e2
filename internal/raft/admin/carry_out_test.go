package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func TestRecoveryLeavesAClusterThatHasQuorumAlone(t *testing.T) {
	begun := 0
	progress := Progress{Begin: func(ovn.DB) func() {
		begun++
		return func() {}
	}}

	err := CarryOutRecoveries(t.Context(), []Recovery{{HasQuorum: true}}, false, progress)

	require.NoError(t, err)
	assert.Zero(t, begun)
}

func TestMemberIsNamedByItsIDOrItsHost(t *testing.T) {
	for text, want := range map[string]string{"4F7C": "4f7c", "beef": "beef", "abc": "", "192.0.2.1": "", "controller-0": ""} {
		id, _, err := ParseMemberName(text)

		require.NoError(t, err, text)
		assert.Equal(t, want, id, text)
	}
}
