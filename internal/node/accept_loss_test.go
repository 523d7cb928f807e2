package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
)

func TestOnlyTheLossThatTheBrakeHoldsForIsAcceptedThroughTheBrake(t *testing.T) {
	h := servingHost(t)
	h.serve(ovn.SB)
	h.publish(openRecord("0000000a", time.Now()))
	h.publish(openRecord("0000000b", time.Now()))
	h.hold("0000000b")
	plan := func(id guard.LossID) LossAcceptance {
		plan, err := PlanLossAcceptance(t.Context(), h.AllLosses(), h.Brake(), id)
		require.NoError(t, err)
		return plan
	}
	assert.True(t, plan("0000000b").IsHeld)
	assert.False(t, plan("0000000a").IsHeld)

	require.NoError(t, plan("0000000a").CarryOut(t.Context()))

	assert.False(t, plan("0000000a").IsOpen())
	assert.True(t, plan("0000000b").IsOpen())
}
