package history

import (
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

// LineageAt returns the lineage after the last record up to a time, or at the end for the zero time.
func (h *History) LineageAt(at time.Time) (lineage guard.Lineage) {
	end := h.positionAt(at)
	for _, point := range h.Points {
		if point.record < end {
			lineage = point.lineage
		}
	}
	return lineage
}
