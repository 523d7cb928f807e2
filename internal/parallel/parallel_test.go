package parallel_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/parallel"
)

func TestStepsRunTogetherAndEveryErrorIsKept(t *testing.T) {
	meeting, first, second := make(chan struct{}), errors.New("first"), errors.New("second")

	err := parallel.Do(func() error { <-meeting; return first }, func() error { meeting <- struct{}{}; return second })

	assert.ErrorIs(t, err, first)
	assert.ErrorIs(t, err, second)
}

func TestPanicInAnyStepReachesTheCaller(t *testing.T) {
	for culprit := range 3 {
		assert.PanicsWithValue(t, "boom", func() {
			_ = parallel.Each(3, func(i int) error {
				if i == culprit {
					panic("boom")
				}
				return nil
			})
		})
	}
}
