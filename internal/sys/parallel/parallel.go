// Package parallel runs steps at the same time, and makes an error of a panic in
// any of them. In a goroutine of its own it would bypass main's handler, and exit
// with a code that bans the node; and a stop or a back-out must go on after it.
package parallel

import (
	"errors"
	"fmt"
	"sync"
)

// Do returns once every step has, with all of their errors.
func Do(steps ...func() error) error {
	return each(len(steps), func(i int) error { return steps[i]() })
}

// Map returns the results of a step that cannot fail. If one panics, so does the caller.
func Map[T, R any](items []T, step func(T) R) []R {
	results := make([]R, len(items))
	if err := each(len(items), func(i int) error { results[i] = step(items[i]); return nil }); err != nil {
		panic(err)
	}
	return results
}

func each(n int, step func(i int) error) error {
	failures := make([]error, n)
	run := func(i int) {
		defer func() {
			if cause := recover(); cause != nil {
				failures[i] = fmt.Errorf("internal error: %v", cause)
			}
		}()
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
	return errors.Join(failures...)
}
