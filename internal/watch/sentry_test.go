package watch_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/agent"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
	"github.com/ovndb-ocf/ovndb-ocf/internal/watch"
)

// replica notes when it is called, in seconds from the start.
type replica struct {
	memory agent.Memory
	start  time.Time
	calls  map[string][]float64
	// next has memories that arrive during the first wait. Those that end it are noted as calls.
	next []string
	// servers has the answers of Processes in turn. After the last, both servers run.
	servers []ovn.Pair[process.ID]
}

var alive = process.Identify(os.Getpid())

func (r *replica) Processes() ovn.Pair[process.ID] {
	if len(r.servers) == 0 {
		return ovn.Pair[process.ID]{alive, alive}
	}
	answer := r.servers[0]
	r.servers = r.servers[1:]
	return answer
}

func (r *replica) note(call string) {
	r.calls[call] = append(r.calls[call], time.Since(r.start).Round(time.Millisecond).Seconds())
}

func (r *replica) Memory() agent.Memory     { return r.memory }
func (r *replica) Retry(context.Context)    { r.note("retry") }
func (r *replica) Nudge(context.Context)    { r.note("nudge") }
func (r *replica) HandOver(context.Context) { r.note("hand over") }

func (r *replica) Await(_ context.Context, hasWork func(agent.Memory) bool) {
	for _, text := range r.next {
		if next, err := versioned.Decode[agent.Memory](text); err != nil || hasWork(next) {
			r.note(text)
		}
	}
	r.next = nil
}

// ReportCrash succeeds at the second attempt.
func (r *replica) ReportCrash(context.Context) bool {
	r.note("crash")
	return len(r.calls["crash"]) == 2
}

// run runs the sentry for up to a minute of a clock that starts with the year 2000.
// The memory is in its stored form. A new agent, if there is one, arrives just before the first second ends.
func run(t *testing.T, memory string, newAgent *string, next ...string) (calls map[string][]float64, lasted time.Duration) {
	return (&replica{next: next}).run(t, memory, newAgent)
}

func (r *replica) run(t *testing.T, memory string, newAgent *string) (calls map[string][]float64, lasted time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		agentPath := testenv.WriteFile(t, filepath.Join(dir, "agent"), "\x7fELF")
		r.start, r.calls = time.Now(), map[string][]float64{}
		var err error
		r.memory, err = versioned.Decode[agent.Memory](memory)
		require.NoError(t, err)
		if newAgent != nil {
			time.AfterFunc(950*time.Millisecond, func() { testenv.WriteFile(t, agentPath, *newAgent) })
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		require.NoError(t, watch.Run(ctx, agentPath, filepath.Join(dir, "memory"), r))

		calls, lasted = r.calls, time.Since(r.start)
	})
	return calls, lasted
}

func TestSentryEndsWhenItsAgentIsReplacedAndHandsOverOnlyToAScript(t *testing.T) {
	calls, lasted := run(t, `{"v":1}`, new("#!/bin/bash"))
	assert.Equal(t, map[string][]float64{"hand over": {1}}, calls)
	assert.Equal(t, time.Second, lasted)

	calls, lasted = run(t, `{"v":1}`, new("\x7fELF, newer"))
	assert.Empty(t, calls)
	assert.Equal(t, time.Second, lasted)

	calls, lasted = run(t, `{"v":1}`, new(""))
	assert.Empty(t, calls)
	assert.Equal(t, time.Minute, lasted, "an empty file is still being written")
}

// exited has the number of this process, but another time of start.
var exited = process.ID{PID: os.Getpid(), Started: 1}

func TestServerThatHasExitedIsReportedUntilThatSucceedsThoughTheMemoryHasForgottenIt(t *testing.T) {
	for _, servers := range []ovn.Pair[process.ID]{{exited, alive}, {alive, exited}, {{}, alive}, {}} {
		r := &replica{servers: []ovn.Pair[process.ID]{servers, servers}}

		calls, lasted := r.run(t, `{"v":1,"servers":[{},{}]}`, nil)

		assert.Equal(t, map[string][]float64{"crash": {0.1, 0.2}}, calls, servers)
		assert.Equal(t, 200*time.Millisecond, lasted, servers)
	}
}

func TestServerThatAnActionRestartedIsWatchedInPlaceOfTheOldOne(t *testing.T) {
	r := &replica{servers: []ovn.Pair[process.ID]{{exited, alive}}}

	calls, lasted := r.run(t, `{"v":1}`, nil)

	assert.Equal(t, map[string][]float64{"crash": {0.1}}, calls)
	assert.Equal(t, time.Minute, lasted)
}

func TestRetriesThinOutAndEnd(t *testing.T) {
	calls, _ := run(t, `{"v":1,"retry_until":"2000-01-01T00:00:15Z"}`, nil)

	assert.Equal(t, map[string][]float64{"retry": {0.5, 1.5, 3.5, 7.5, 11.5}}, calls)
}

func TestMasterIsNudgedOnlyWhileTheVIPMayBeOnItsWay(t *testing.T) {
	calls, _ := run(t, `{"v":1,"leading":{"since":"1999-12-31T23:59:40.35Z"}}`, nil)

	assert.Equal(t, map[string][]float64{"nudge": {0.1, 0.2, 0.3}}, calls)
}

func TestSentrySleepsThroughAMemoryThatHasNoWorkForIt(t *testing.T) {
	const (
		write   = `{"v":1,"leading":{"since":"1999-12-31T23:00:00Z","dirty":true}}`
		newTerm = `{"v":1,"leading":{"since":"2000-01-01T00:00:00Z"}}`
		retry   = `{"v":1,"retry_until":"2000-01-01T00:00:15Z"}`
		server  = `{"v":1,"servers":[{},{"pid":1,"started":1}]}`
	)

	calls, _ := run(t, `{"v":1,"leading":{"since":"1999-12-31T23:00:00Z"}}`, nil, write, newTerm, retry, server)

	assert.Equal(t, map[string][]float64{newTerm: {0.1}, retry: {0.1}, server: {0.1}}, calls)
}
