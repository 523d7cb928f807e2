package guard

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryWitnessThatIsWrittenCanBeReadAndCountedOnFrom(t *testing.T) {
	edges := []Term{
		0, 7, maxLeap / 2, maxLeap, maxLeap + 7, maxLeap + 8,
		maxCount - 2*maxLeap - 1, maxCount - 2, maxCount - 1, maxCount, math.MaxInt32,
	}
	lineages := Lineages{"nb", "sb"}
	for _, witnessed := range edges {
		for _, forged := range edges {
			e, own := Election{}, Copy{Head: Head{lineages, Stamp{forged, math.MaxInt32}}}
			if witnessed > 0 {
				e.Witness = &Witness{Lineages: lineages, Term: witnessed, Floor: witnessed.First()}
			}
			next := e.NextWitness("a", own, false)
			first := next.Term.First()

			_, err := ParseWitness(next.Encode())
			require.NoError(t, err, "%d, %d", witnessed, forged)
			assert.True(t, first.HasRoom(), "%d, %d", witnessed, forged)
			assert.False(t, first.Below(next.Floor), "%d, %d: the master is at or above its floor", witnessed, forged)
			assert.False(t, own.Stamp.Outlasts(first), "%d, %d: the copy has the new stamp", witnessed, forged)
		}
	}
}
