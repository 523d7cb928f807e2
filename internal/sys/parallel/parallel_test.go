package parallel_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
)

func TestStepsRunTogetherAndEveryErrorIsKept(t *testing.T) {
	meeting, first, second := make(chan struct{}), errors.New("first"), errors.New("second")

	err := parallel.Do(func() error { <-meeting; return first }, func() error { meeting <- struct{}{}; return second })

	assert.ErrorIs(t, err, first)
	assert.ErrorIs(t, err, second)
}

func TestPanicInAnyStepReachesTheCaller(t *testing.T) {
	calm, panics := func() error { return nil }, func() error { panic("boom") }

	assert.EqualError(t, parallel.Do(calm, panics), "internal error: boom")
	assert.EqualError(t, parallel.Do(panics, calm), "internal error: boom")
	assert.PanicsWithError(t, "internal error: boom", func() {
		parallel.Map([]func() error{calm, panics}, func(step func() error) error { return step() })
	})
}

func TestResultsKeepTheirOrder(t *testing.T) {
	assert.Equal(t, []string{"1", "2", "3"}, parallel.Map([]int{1, 2, 3}, strconv.Itoa))
}
