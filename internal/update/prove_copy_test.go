package update

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyRowsThatTheMasterKeptOrNeverHadCountAsDifferences(t *testing.T) {
	first, second := rowSet{"kept": true, "deleted": true}, rowSet{"kept": true, "added": true}
	for name, c := range map[string]struct {
		own  rowSet
		want [2]int
	}{
		"as at the first look":  {first, [2]int{}},
		"as at the second":      {second, [2]int{}},
		"a row is missing":      {rowSet{"added": true}, [2]int{1, 0}},
		"a row is its own only": {rowSet{"kept": true, "stale": true}, [2]int{0, 1}},
	} {
		missing, extra := c.own.differsFrom(first, second)

		assert.Equal(t, c.want, [2]int{missing, extra}, name)
	}
}
