package ovsdb

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRowSetAgreesWithAMap(t *testing.T) {
	for _, ids := range []int{1, 7, chunkSize + 1, 5 * chunkSize} {
		random := rand.New(rand.NewPCG(uint64(ids), 0))
		set, naive := rowSet{}, map[UUID]Row{}
		for n := range ids / 2 {
			id := UUID{14: byte(n >> 8), 15: byte(n)}
			naive[id] = nil
			set.set(set.add(id), nil)
		}
		for step := range 6 * ids {
			n := random.IntN(ids)
			id := UUID{14: byte(n >> 8), 15: byte(n)}
			want, exists := naive[id]
			got, found := set.get(id)
			require.Equal(t, exists, found)
			require.Equal(t, want, got)

			switch choice := random.IntN(4); {
			case choice == 0:
				set.slotOf(id)
			case choice == 1 && exists:
				set.remove(set.slotOf(id))
				delete(naive, id)
			default:
				naive[id] = Row{{value: Datum(rune(step))}}
				set.put(id, naive[id])
			}
		}
		require.Equal(t, naive, maps.Collect(set.all))
		require.Len(t, naive, set.len)
		require.False(t, set.hasTwins)
	}
}
