// Command demo replays three ways to lose a cloud's network on real clusters,
// under OVN's own scripts and under ovndb-ocf, and prints the outcomes side by side.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/test/pcs"
)

const ports = 2000

var began = time.Now()

// story is one cluster's part in the demo. It stands in for testing.T.
type story struct {
	name    string
	options pcs.Options
	// plot returns the outcome, a cell for each row of the table.
	plot func(*story, *pcs.Lab) []string

	outcome  []string
	failed   bool
	cleanups []func()
	cleaning sync.Mutex
}

func (s *story) Helper()      {}
func (s *story) Name() string { return s.name }
func (s *story) Failed() bool { return s.failed }

func (s *story) Logf(format string, args ...any) {
	fmt.Printf("%4.0fs  %-28s %s\n", time.Since(began).Seconds(), s.name, fmt.Sprintf(format, args...))
}

func (s *story) Fatalf(format string, args ...any) {
	s.failed = true
	s.Logf(format, args...)
	runtime.Goexit()
}

func (s *story) Cleanup(step func()) {
	s.cleaning.Lock()
	defer s.cleaning.Unlock()
	s.cleanups = append(s.cleanups, step)
}

func (s *story) cleanUp() {
	s.cleaning.Lock()
	defer s.cleaning.Unlock()
	for _, step := range slices.Backward(s.cleanups) {
		step()
	}
	s.cleanups = nil
}

func (s *story) tell() {
	defer s.cleanUp()
	s.outcome = s.plot(s, pcs.New(s, s.options))
	s.Logf("done")
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	if os.Geteuid() != 0 {
		return errors.New("it builds its clusters in namespaces, so it needs root")
	}
	scratch, err := os.MkdirTemp("", "ovndb-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	ours, err := pcs.Build(scratch)
	if err != nil {
		return err
	}
	images, err := pcs.BuildImages(scratch, ours)
	if err != nil {
		return err
	}
	bundle := func(image pcs.Image) pcs.Options {
		return pcs.Options{Ours: ours, Bundle: &pcs.Bundle{Images: images, Image: image}}
	}
	bare := pcs.Options{Ours: ours, Raft: true, Bare: true}
	stories := []*story{
		{name: "shell agent, wiped master", options: pcs.Options{Ours: ours, Agent: pcs.ShellAgent}, plot: underPacemaker(wipeTheMaster)},
		{name: "ovndb-ocf, wiped master", options: pcs.Options{Ours: ours}, plot: underPacemaker(wipeTheMaster)},
		{name: "shell agent, new image tag", options: bundle(pcs.ShellImage), plot: underPacemaker(retagTo(pcs.ShellImage2))},
		{name: "ovndb-ocf, new image tag", options: bundle(pcs.Image1), plot: underPacemaker(retagTo(pcs.Image2))},
		{name: "ovn-ctl, replaced bootstrap node", options: bare, plot: replaceBootstrapNode((*pcs.Node).RunStockMembers)},
		{name: "ovndb-ocf, replaced bootstrap node", options: bare, plot: replaceBootstrapNode(runOurMembers)},
	}
	if err := tellAll(stories); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\n\tOVN's scripts\tovndb-ocf\n")
	left := fmt.Sprintf("ports left of %d, by node", ports)
	for i, rows := range [][]string{
		{"The master restarts with no files", left, "failed actions in pcs status"},
		{"A new image tag, databases not mapped", left, "failed actions in pcs status"},
		{"The Raft bootstrap node is replaced", left, "NB clusters that answer"},
	} {
		fmt.Fprintf(table, "%s\t\t\n", rows[0])
		for row, label := range rows[1:] {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", label, stories[2*i].outcome[row], stories[2*i+1].outcome[row])
		}
	}
	return table.Flush()
}

func tellAll(stories []*story) error {
	interrupted, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	began = time.Now()
	var telling sync.WaitGroup
	for _, s := range stories {
		telling.Go(s.tell)
	}
	go func() {
		telling.Wait()
		close(done)
	}()
	select {
	case <-interrupted:
		for _, s := range stories {
			s.cleanUp()
		}
		return errors.New("interrupted")
	case <-done:
	}
	if slices.ContainsFunc(stories, (*story).Failed) {
		return errors.New("a cluster did not behave as expected; see above")
	}
	return nil
}
