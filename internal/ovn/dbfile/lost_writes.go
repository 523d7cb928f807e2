package dbfile

import (
	"strings"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const lossPrefix = "ovndb-ocf:loss:"

// LossKey returns the key of the global row's external_ids that tells every node of a loss.
func LossKey(id guard.LossID) string { return lossPrefix + string(id) }

// LossesIn reads those keys. Any client can write them, so one that does not parse counts as absent.
func LossesIn(externalIDs ovsdb.Datum) (losses []guard.LostWrites) {
	for element := range externalIDs.Elements() {
		key := element.Text()
		if !strings.HasPrefix(key, lossPrefix) {
			continue
		}
		loss, err := guard.ParseLostWrites(element.Get(key))
		if err == nil && key == LossKey(loss.ID) {
			losses = append(losses, loss)
		}
	}
	return losses
}
