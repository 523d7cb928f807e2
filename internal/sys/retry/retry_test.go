package retry

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJobRunsAgainAfterAnErrorOrAPanicAndEachCauseIsReportedOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	runs, reports := 0, 0
	job := func(context.Context) error {
		runs++
		switch runs {
		case 3:
			panic("broken")
		case 4:
			cancel()
		}
		return errors.New("refused")
	}

	Forever(ctx, job, Every(0), func(error) { reports++ })

	assert.Equal(t, 4, runs)
	assert.Equal(t, 2, reports)
}
