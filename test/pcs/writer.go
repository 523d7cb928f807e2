package pcs

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

const (
	writePause = 40 * time.Millisecond
	// writeTimeout is how long the writer trusts a connection that has gone silent.
	writeTimeout = time.Second
)

// Writer creates one port after another through master_ip, as Neutron would,
// and records which were acknowledged.
type Writer struct {
	// Switch is the name of the one that gets the ports.
	Switch string

	lab   *Lab
	stop  context.CancelFunc
	done  chan struct{}
	pause atomic.Int64

	mutex sync.Mutex
	acks  []Ack
}

// Ack is a write that the master acknowledged.
type Ack struct {
	Port string
	At   time.Time
}

// StartWriter starts a writer, and waits for its first writes.
func (l *Lab) StartWriter() *Writer {
	l.t.Helper()
	name := "w" + rand.Text()[:6]
	l.Transact(NB, ovsdb.Insert("Logical_Switch", "s", ovsdb.Columns{"name": name}))
	ctx, stop := context.WithCancel(l.ctx)
	w := &Writer{Switch: name, lab: l, stop: stop, done: make(chan struct{})}
	w.SetPause(writePause)
	l.tasks.Go(func() {
		defer close(w.done)
		w.write(ctx, name)
	})
	w.AwaitWrites()
	return w
}

// SetPause sets the time between two writes.
func (w *Writer) SetPause(pause time.Duration) { w.pause.Store(int64(pause)) }

func (w *Writer) write(ctx context.Context, switchName string) {
	var conn *ovsdb.Conn
	for i := 0; ctx.Err() == nil && w.lab.sleep(time.Duration(w.pause.Load())); i++ {
		if conn == nil {
			dialing, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			conn, _ = w.lab.Dial(dialing, NBPort)
			cancel()
		}
		if conn == nil {
			continue
		}
		port := fmt.Sprintf("%s_%d", switchName, i)
		writing, cancel := context.WithTimeout(ctx, writeTimeout)
		results, err := conn.Transact(writing, NB,
			ovsdb.Insert("Logical_Switch_Port", "p", ovsdb.Columns{"name": port}),
			ovsdb.AddRef("Logical_Switch", ovsdb.Where{{"name", "==", switchName}}, "ports", ovsdb.Named("p")))
		cancel()
		if err != nil {
			conn.Close()
			conn = nil
		} else if results[1].Count == 1 {
			w.mutex.Lock()
			w.acks = append(w.acks, Ack{port, time.Now()})
			w.mutex.Unlock()
		}
	}
	if conn != nil {
		conn.Close()
	}
}

// Acks returns the acknowledged writes so far.
func (w *Writer) Acks() []Ack {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.acks[:len(w.acks):len(w.acks)]
}

// AwaitWrites waits until a few more writes have been acknowledged.
func (w *Writer) AwaitWrites() {
	w.lab.t.Helper()
	want := len(w.Acks()) + 5
	w.lab.Await("writes to succeed", func() error {
		if have := len(w.Acks()); have < want {
			return fmt.Errorf("%d of %d are acknowledged", have, want)
		}
		return nil
	})
}

// AwaitOn waits until a write that is made from now on has reached some nodes.
func (w *Writer) AwaitOn(nodes ...*Node) {
	w.lab.t.Helper()
	w.AwaitWrites()
	acks := w.Acks()
	port := acks[len(acks)-1].Port
	for _, node := range nodes {
		w.lab.Await(port+" on "+node.Name, func() error {
			ports, err := node.Ports()
			if err == nil && !slices.Contains(slices.Collect(maps.Values(ports)), port) {
				err = fmt.Errorf("it is not among the %d ports", len(ports))
			}
			return err
		})
	}
}

// Outage returns the longest time without an acknowledgement since a moment.
func (w *Writer) Outage(since time.Time) (longest time.Duration) {
	for _, ack := range w.Acks() {
		if ack.At.After(since) {
			longest, since = max(longest, ack.At.Sub(since)), ack.At
		}
	}
	return longest
}

// Outages sums the times without an acknowledgement since a moment, as far as each is longer than some.
func (w *Writer) Outages(since time.Time, longerThan time.Duration) (total time.Duration) {
	for _, ack := range w.Acks() {
		if gap := ack.At.Sub(since); gap > longerThan {
			total += gap
		}
		if ack.At.After(since) {
			since = ack.At
		}
	}
	return total
}

// Stop ends the writer.
func (w *Writer) Stop() {
	w.stop()
	<-w.done
}

// Lost stops the writer, waits until some nodes, or all, have equal copies, and
// returns the acknowledged writes that those lack.
func (w *Writer) Lost(nodes ...*Node) (lost []Ack) {
	w.lab.t.Helper()
	w.Stop()
	ports := w.lab.AwaitEqualCopies(nodes...)
	for _, ack := range w.Acks() {
		if !ports[ack.Port] {
			lost = append(lost, ack)
		}
	}
	return lost
}
