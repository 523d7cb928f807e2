package exporter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// start serves on the loopback, and returns a function that gives the status and the body of a path.
func start(t *testing.T, g *gatherer) (get func(path string) string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	g.ctx = t.Context()
	ended := make(chan error)
	go func() { ended <- serve(t.Context(), listener, g) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return func(path string) string {
		response, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a short one fails the comparison
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	}
}

func TestManyScrapesShareOneRound(t *testing.T) {
	const metrics = "# HELP ovndb_a A.\n# TYPE ovndb_a gauge\novndb_a{node=\"n\\\"1\\n\"} 7\n"
	var rounds atomic.Int64
	get := start(t, &gatherer{freshFor: time.Hour, patience: time.Hour, source: func(context.Context) (string, error) {
		rounds.Add(1)
		time.Sleep(50 * time.Millisecond)
		return metrics + "# HELP ovndb_b It has no sample.\n# TYPE ovndb_b gauge\n", nil
	}})
	assert.Regexp(t, "^404 ", get("/other"))
	assert.Zero(t, rounds.Load())

	var scrapes sync.WaitGroup
	for range 30 {
		scrapes.Go(func() { assert.Equal(t, "200 "+metrics, get("/metrics")) })
	}
	scrapes.Wait()

	assert.Equal(t, "200 "+metrics, get("/"))
	assert.EqualValues(t, 1, rounds.Load())
}

func TestSlowRoundLeavesTheLastMetricsAndAFailedOneDoesNot(t *testing.T) {
	var rounds atomic.Int64
	results := make(chan string)
	get := start(t, &gatherer{patience: 10 * time.Millisecond, source: func(ctx context.Context) (string, error) {
		rounds.Add(1)
		select {
		case text := <-results:
			if text != "" {
				return text, nil
			}
		case <-ctx.Done():
		}
		return "", errors.New("run this as root")
	}})
	await := func(pattern string, round int64) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			assert.Regexp(t, pattern, get("/metrics"))
			assert.Equal(t, round, rounds.Load())
		}, time.Minute, time.Millisecond)
	}

	await("(?s)^500 .*has not ended yet", 1)
	results <- "ovndb_a 1\n"
	for range 5 {
		await("(?s)^200 .*ovndb_a 1\n", 2)
	}
	results <- ""
	await("(?s)^500 .*run this as root", 3)
	results <- "ovndb_a 2\n"
	await("(?s)^200 .*ovndb_a 2\n", 4)
}
