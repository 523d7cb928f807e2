package cure_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron"
	"github.com/ovndb-ocf/ovndb-ocf/internal/neutron/cure"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

func TestEveryDifferenceHasOneCureWithoutAJournal(t *testing.T) {
	c := neutron.Comparison{Inventory: neutron.NewInventory()}
	for _, state := range neutron.States {
		for _, kind := range neutron.Kinds {
			for _, id := range []neutron.ID{"plain-id", "$(odd id)"} {
				c.Differences = append(c.Differences, neutron.Difference{State: state, Subject: neutron.Subject{Kind: kind, ID: id}})
			}
		}
	}

	cures, err := cure.Find(t.Context(), c, history.FileOpener(filepath.Join(t.TempDir(), "absent")))

	require.ErrorContains(t, err, "absent")
	var cured []neutron.Difference
	for _, one := range cures {
		cured = append(cured, one.Differences...)
		assert.NotEmpty(t, one.Commands, one.Advice)
		assert.NotContains(t, strings.Join(one.Commands, "\n"), "odd id")
	}
	assert.ElementsMatch(t, c.Differences, cured)
}
