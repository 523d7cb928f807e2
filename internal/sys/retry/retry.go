// Package retry keeps a job running beside a server.
package retry

import (
	"context"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/parallel"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// Pause chooses how long to wait after a job has ended.
type Pause func(took time.Duration, err error) time.Duration

// Every is the same pause each time.
func Every(pause time.Duration) Pause {
	return func(time.Duration, error) time.Duration { return pause }
}

// Forever runs a job again whenever it returns or panics, until the context ends. It reports an error unless that is the last one again.
func Forever(ctx context.Context, job func(context.Context) error, pause Pause, report func(error)) {
	reported := ""
	for ctx.Err() == nil {
		began := time.Now()
		err := parallel.Do(func() error { return job(ctx) })
		if err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			report(err)
		}
		_ = process.Sleep(ctx, pause(time.Since(began), err)) // the loop sees the end of the context
	}
}
