package brake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/pacemaker"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// Action is what an operator does to the brake.
type Action string

// The actions.
const (
	TurnOn        Action = "on"
	TurnOff       Action = "off"
	TurnToDefault Action = "default"
	EndHold       Action = "release"
)

// Change is an operator's command.
type Change struct {
	Action Action `json:"action"`
	// Ports is as in Switch.
	Ports int `json:"ports,omitzero"`
	// Seen is the state whose hold is to end.
	Seen State `json:"seen,omitzero"`
}

// Apply makes the change over a connection that may write SB's global row.
func (c Change) Apply(ctx context.Context, sb *ovsdb.Conn) (State, error) {
	switch c.Action {
	case TurnOn, TurnOff, TurnToDefault:
		return Switch(ctx, sb, c.Action, c.Ports)
	case EndHold:
		return c.Seen, c.Seen.Release(ctx, sb)
	}
	return State{}, fmt.Errorf("the master's release of ovndb-ocf does not know the action %.20q", c.Action)
}

// Under RBAC, only the master's unix socket may write SB's global row, and no certificate tells a controller from a hypervisor.
// So another node puts its request into the CIB, which only the cluster's nodes can write. It then steals a lock of SB,
// which RBAC allows, from the process beside the master. That wakes the process, and proves nothing to it.
const (
	requestLock = "ovndb_ocf_request"
	// requestPatience allows for a sentry that the next monitor has yet to start.
	requestPatience = 20 * time.Second
	requestPause    = 500 * time.Millisecond
)

type request struct {
	ID     string `json:"id"`
	Change `json:",embed"`
	// Done and Failure are the answer.
	Done    bool   `json:"done,omitzero"`
	Failure string `json:"failure,omitzero"`
}

func readRequest(ctx context.Context, client pacemaker.Client) (request, error) {
	text, err := client.Request(ctx)
	if err != nil || text == "" {
		return request{}, err
	}
	return versioned.Decode[request](text)
}

// Request has the master's node make the change, and returns the state afterwards.
func (c Change) Request(ctx context.Context, sb *ovsdb.Conn, client pacemaker.Client) (State, error) {
	asked := request{ID: rand.Text(), Change: c}
	if err := client.SetRequest(ctx, versioned.Encode(asked)); err != nil {
		return State{}, fmt.Errorf("RBAC keeps this node from writing SB, and Pacemaker takes no request: %w; run this on the master", err)
	}
	answer, err := awaitAnswer(ctx, sb, client, asked.ID)
	if !errors.Is(err, errReplaced) {
		removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestPatience)
		defer cancel()
		_ = client.SetRequest(removing, "") // the next request replaces it
	}
	if err != nil {
		return State{}, err
	}
	if answer.Failure != "" {
		return State{}, errors.New(answer.Failure)
	}
	return Read(ctx, sb)
}

var errReplaced = errors.New("another command changed the brake at the same time; see: ovndb-ocf brake status")

func awaitAnswer(ctx context.Context, sb *ovsdb.Conn, client pacemaker.Client, id string) (request, error) {
	for began := time.Now(); time.Since(began) < requestPatience; {
		for _, method := range []string{"steal", "unlock"} {
			if _, err := sb.Control(ctx, method, requestLock); err != nil {
				return request{}, fmt.Errorf("wake the master's node: %w", err)
			}
		}
		if err := process.Sleep(ctx, requestPause); err != nil {
			return request{}, err
		}
		answer, err := readRequest(ctx, client)
		switch {
		case err != nil:
			return request{}, fmt.Errorf("read the master's answer: %w", err)
		case answer.ID != id:
			return request{}, errReplaced
		case answer.Done:
			return answer, nil
		}
	}
	return request{}, errors.New("RBAC keeps this node from writing SB, and nothing on the master's node has answered; " +
		"run this on the master")
}

// serveRequests sleeps until the lock is stolen, and then answers what the CIB asks.
func (r *running) serveRequests(ctx context.Context) error {
	// Any client can steal the lock, so the pause bounds what that costs. It also spaces the tries for a server that is not there.
	defer process.Sleep(ctx, slowRetry) //nolint:errcheck // the caller sees the end of the context
	sb, err := ovsdb.Dial(ctx, "unix", r.Socket(), nil)
	if err != nil {
		return err
	}
	defer sb.Close()
	_, err = sb.Control(ctx, "steal", requestLock)
	if err == nil {
		_, _, err = sb.Overhear(ctx)
	}
	if err != nil {
		return nil // a server drops its clients when its role changes
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	client := pacemaker.Client{Run: process.Run}
	asked, err := readRequest(ctx, client)
	if err != nil || asked.ID == "" || asked.Done {
		return err
	}
	asked.Done = true
	if _, err := asked.Apply(ctx, sb); err != nil {
		asked.Failure = err.Error()
	}
	return client.SetRequest(ctx, versioned.Encode(asked))
}
