// Command demo replays two ways to lose a cloud's network on real clusters,
// under OVN's shell agent and under ours, and prints the outcomes side by side.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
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
	fault   func(*story, *pcs.Lab, *pcs.Node)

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
	lab := pcs.New(s, s.options)
	master := lab.Populate(ports)
	s.Logf("three nodes have %d ports each, and %s is the master", ports, master)
	s.fault(s, lab, master)
	master = lab.AwaitMaster()
	lab.AwaitEqualCopies()
	var counts []string
	for _, node := range lab.Nodes {
		held, err := node.Ports()
		if err != nil {
			s.Fatalf("%v", err)
		}
		counts = append(counts, fmt.Sprint(len(held)))
	}
	s.outcome = []string{strings.Join(counts, " / "), master.Name, fmt.Sprint(len(lab.Status().Failures))}
	s.Logf("done")
}

func wipeTheMaster(s *story, lab *pcs.Lab, master *pcs.Node) {
	s.Logf("restarting with the files of %s gone", master)
	lab.Disable()
	master.Wipe()
	lab.Enable()
}

func retagTo(image pcs.Image) func(*story, *pcs.Lab, *pcs.Node) {
	return func(s *story, lab *pcs.Lab, _ *pcs.Node) {
		s.Logf("pcs resource bundle update ovn-dbs-bundle container image=%s", image)
		lab.Retag(image)
	}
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
	stories := []*story{
		{name: "shell agent, wiped master", options: pcs.Options{Ours: ours, Agent: pcs.ShellAgent}, fault: wipeTheMaster},
		{name: "ovndb-ocf, wiped master", options: pcs.Options{Ours: ours}, fault: wipeTheMaster},
		{name: "shell agent, new image tag", options: bundle(pcs.ShellImage), fault: retagTo(pcs.ShellImage2)},
		{name: "ovndb-ocf, new image tag", options: bundle(pcs.Image1), fault: retagTo(pcs.Image2)},
	}
	if err := tellAll(stories); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\n\tshell agent\tovndb-ocf\n")
	for i, title := range []string{"The master restarts with no files", "A new image tag, databases not mapped"} {
		fmt.Fprintf(table, "%s\t\t\n", title)
		for row, label := range []string{fmt.Sprintf("ports left of %d, by node", ports), "master", "failed actions in pcs status"} {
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
