// Package parallel runs steps at the same time, and brings a panic in any of
// them back to the caller. In a goroutine of its own it would bypass main's
// handler, and exit with a code that bans the node.
package parallel

import (
	"errors"
	"sync"
)

// Do returns once every step has, with all of their errors.
func Do(steps ...func() error) error {
	return Each(len(steps), func(i int) error { return steps[i]() })
}

// Each is Do for the steps 0 to n-1.
func Each(n int, step func(i int) error) error {
	failures, panics := make([]error, n), make([]any, n)
	run := func(i int) {
		defer func() { panics[i] = recover() }()
		failures[i] = step(i)
	}
	var running sync.WaitGroup
	for i := 1; i < n; i++ {
		running.Go(func() { run(i) })
	}
	if n > 0 {
		run(0)
	}
	running.Wait()
	for _, cause := range panics {
		if cause != nil {
			panic(cause)
		}
	}
	return errors.Join(failures...)
}
