package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

// OVSDB's replication has no acknowledgement, and the kernel of a frozen follower goes on taking packets.
// So the sentries pass a lock of the master's NB back and forth, which needs no port and no write.
// The master's steals it to ask, and the follower's steals it back once its server is seen to replicate.

const (
	// answerTimeout is how long a follower has before a write counts as one that it lacks.
	answerTimeout = 600 * time.Millisecond
	// answerDelivery is for an answer that has waited at a busy master.
	answerDelivery = 100 * time.Millisecond
	// answerRetry is the pause before a follower connects, or asks its server, again.
	answerRetry = time.Second
)

// lockOf returns a name that OVSDB takes, whatever the node's.
func lockOf(node guard.Node) string {
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("ovndb_ocf_%x", sum[:8])
}

// questions is the master's side.
type questions struct {
	// awaitServer returns once the master's NB has got round to what it was sent.
	awaitServer func(context.Context)
	// conn is nil while there is no connection, and ended is closed when it breaks.
	conn  *ovsdb.Conn
	ended chan struct{}
	// heard has room for one signal that some follower has answered.
	heard chan struct{}

	mutex sync.Mutex
	asked map[string]guard.Node
	// answered has the followers that have ever answered, and whether each has answered the last question.
	answered map[guard.Node]bool
}

func newQuestions(awaitServer func(context.Context)) *questions {
	return &questions{
		awaitServer: awaitServer, heard: make(chan struct{}, 1),
		asked: map[string]guard.Node{}, answered: map[guard.Node]bool{},
	}
}

func (q *questions) close() {
	if q.conn != nil {
		q.conn.Close()
		<-q.ended
		q.conn = nil
	}
}

// connect reports whether there is a connection. A new one has asked nobody.
func (q *questions) connect(ctx context.Context, socket string) bool {
	select {
	case <-q.ended:
		q.close()
	default:
	}
	if q.conn != nil {
		return true
	}
	conn, err := ovsdb.Dial(ctx, "unix", socket, nil)
	if err != nil {
		return false
	}
	clear(q.asked)
	q.conn, q.ended = conn, make(chan struct{})
	go q.listen(ctx, conn, q.ended)
	return true
}

func (q *questions) listen(ctx context.Context, conn *ovsdb.Conn, ended chan struct{}) {
	defer close(ended)
	for {
		lock, err := conn.AwaitStolen(ctx)
		if err != nil {
			return
		}
		q.mutex.Lock()
		q.answered[q.asked[lock]] = true
		q.mutex.Unlock()
		select {
		case q.heard <- struct{}{}:
		default:
		}
	}
}

// ask asks the followers that are new, and after a write those too that have answered before. It waits for the latter.
func (q *questions) ask(ctx context.Context, followers []guard.Node, afterWrite bool) {
	var awaited []guard.Node
	var locks []string
	q.mutex.Lock()
	for _, node := range followers {
		lock := lockOf(node)
		_, wasAsked := q.asked[lock]
		isAwaited := afterWrite && q.answered[node]
		if isAwaited {
			awaited, q.answered[node] = append(awaited, node), false
		}
		if isAwaited || !wasAsked {
			locks, q.asked[lock] = append(locks, lock), node
		}
	}
	q.mutex.Unlock()
	for _, lock := range locks {
		_ = q.conn.Steal(lock) // the next round connects again
	}
	// The time that the master's own server is busy does not count against the followers.
	for _, timeout := range []time.Duration{answerDelivery, answerTimeout - answerDelivery, answerDelivery} {
		if q.await(ctx, awaited, timeout) {
			return
		}
		q.awaitServer(ctx)
	}
}

// await reports whether some followers have all answered within a time.
func (q *questions) await(ctx context.Context, followers []guard.Node, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, node := range followers {
		for !q.answers()[node] {
			select {
			case <-q.heard:
			case <-ctx.Done():
				return false
			}
		}
	}
	return true
}

func (q *questions) answers() map[guard.Node]bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return maps.Clone(q.answered)
}

// answer is the follower's side. It runs until the context ends.
func answer(ctx context.Context, node guard.Node, dial func(context.Context) (*ovsdb.Conn, error), replicates func(context.Context) bool) {
	for ctx.Err() == nil {
		if conn, err := dial(ctx); err == nil {
			answerOn(ctx, conn, lockOf(node), replicates)
		}
		_ = process.Sleep(ctx, answerRetry) // the loop sees the end of the context
	}
}

func answerOn(ctx context.Context, conn *ovsdb.Conn, lock string, replicates func(context.Context) bool) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// After a cut, the master must hear of this node as soon as its server can have caught up.
	_ = conn.KeepAlive(answerRetry) // Go's own probes then apply
	for replicates(ctx) && conn.Steal(lock) == nil {
		if _, err := conn.AwaitStolen(ctx); err != nil {
			return
		}
	}
}
