package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/repair/brake"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// hold has the brake hold for a loss from now on.
func (h testHost) hold(id guard.LossID) brake.State {
	h.setKey(ovn.SB, brake.HoldKey, versioned.Encode(brake.Hold{Since: time.Now(), Loss: id}))
	state := h.brakeState()
	require.NotNil(h.t, state.Hold)
	return state
}

func (h testHost) brakeState() brake.State {
	state, err := h.Brake().State(h.t.Context())
	require.NoError(h.t, err)
	return state
}

func TestBrakeIsSwitchedInSBAndThatIsLogged(t *testing.T) {
	h := newTestHost(t)
	h.writeCloud(1)
	_, withoutSB := h.Brake().Switch(t.Context(), brake.TurnOff, 0)
	h.serve(ovn.SB)

	_, err := h.Brake().Switch(t.Context(), brake.TurnOn, 3)

	require.Error(t, withoutSB)
	require.NoError(t, err)
	assert.Equal(t, brake.Setting{On: true, Ports: 3}, h.brakeState().Setting)
	assert.Equal(t, []string{"an operator turned the brake on"}, h.messages())
}

func TestReleaseEndsOnlyTheLossesOfItsHold(t *testing.T) {
	h := servingHost(t)
	h.serve(ovn.SB)
	earlier, held := openRecord("0000000a", time.Now().Add(-time.Hour)), openRecord("0000000b", time.Now())
	h.publish(earlier)
	h.publish(held)

	require.NoError(t, h.Brake().LetThrough(t.Context(), h.hold(held.ID), h.Losses(ovn.NB)))

	assert.Nil(t, h.brakeState().Hold)
	assert.Equal(t, map[guard.LossID]history.LossState{earlier.ID: history.IsOpen, held.ID: history.WasMeant}, h.states())
}

func TestHoldEndsWithoutNB(t *testing.T) {
	h := newTestHost(t)
	h.writeCloud(1)
	h.serve(ovn.SB)

	require.NoError(t, h.Brake().LetThrough(t.Context(), h.hold("0000000a"), h.Losses(ovn.NB)))

	assert.Nil(t, h.brakeState().Hold)
}
