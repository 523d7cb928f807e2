// Package brake keeps running instances on the network through a loss in NB.
//
// Instances depend on SB alone, and northd derives SB from NB. So the half of the brake beside NB
// writes a hold into SB's global row, and the half beside SB, on every node, then takes northd's
// lock and takes back northd's answers to the loss.
package brake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/versioned"
)

// The keys of SB_Global.external_ids. There they replicate, and a new master or leader knows them before its northd runs.
const (
	settingKey = "ovndb-ocf:brake"
	// HoldKey is there while northd is held.
	HoldKey = "ovndb-ocf:hold"
)

// DefaultPorts is the default of Setting.Ports.
const DefaultPorts = 10

// Setting is what an operator has chosen.
type Setting struct {
	On bool `json:"on"`
	// Default says that it guards only Neutron's ports, and only against what Neutron's API cannot do.
	Default bool `json:"default,omitzero"`
	// Ports is how many bound ports a loss must reach.
	Ports int `json:"ports"`
	// Released is when the last hold ended.
	Released time.Time `json:"released,omitzero"`
}

// Hold is the brake's stop of northd.
type Hold struct {
	// Since is the time of the first transaction that reached a bound port, and Ports how many were reached.
	Since time.Time  `json:"since"`
	Ports int        `json:"ports"`
	Node  guard.Node `json:"node"`
	// Loss is the one that it is for, and First a row of that transaction.
	Loss  guard.LossID `json:"loss,omitzero"`
	First string       `json:"first,omitzero"`
	// Rounds counts the transactions that have put SB back.
	Rounds int `json:"rounds,omitzero"`
	// Reverted says that those ports' bindings and flows have been seen in SB again, and Failed that this was given up.
	Reverted bool `json:"reverted"`
	Failed   bool `json:"failed,omitzero"`
	// CutOff counts the ports that are known to be without them, and CutOffPorts names a few.
	CutOff      int      `json:"cut_off,omitzero"`
	CutOffPorts []string `json:"cut_off_ports,omitzero"`
}

// IsSettled reports whether SB has been put back as far as it can be.
func (h Hold) IsSettled() bool { return h.Reverted || h.Failed }

// Outcome says what has become of the instances.
func (h Hold) Outcome() string {
	switch {
	case h.Reverted:
		return "instances keep their network"
	case h.CutOff > 0:
		return fmt.Sprintf("SB could not be put back for %d ports, so their instances are cut off (among them %s)",
			h.CutOff, strings.Join(h.CutOffPorts, ", "))
	case h.Failed:
		return "there is no record of all that northd did, so the instances on those ports may be cut off"
	}
	return "SB has not been put back yet"
}

// Covers reports whether a loss would reach the instances when the hold ends.
func (h Hold) Covers(r history.Recorded) bool { return r.ID == h.Loss || !r.End.Before(h.Since) }

// State is what SB's global row says.
type State struct {
	Setting `json:",embed"`
	Hold    *Hold `json:"hold"`

	// The keys' values let a write depend on their being unchanged.
	settingText, holdText string
}

// StateIn reads the global row's external_ids. Any client can write them, so a value that does not parse counts as absent.
func StateIn(externalIDs ovsdb.Datum) (s State) {
	s.settingText, s.holdText = externalIDs.Get(settingKey), externalIDs.Get(HoldKey)
	var err error
	if s.Setting, err = versioned.Decode[Setting](s.settingText); err != nil {
		s.Setting = Setting{On: true, Default: true}
	}
	if s.Ports <= 0 {
		s.Ports = DefaultPorts
	}
	if hold, err := versioned.Decode[Hold](s.holdText); err == nil {
		s.Hold = &hold
	}
	return s
}

func (s State) rounds() int {
	if s.Hold == nil {
		return 0
	}
	return s.Hold.Rounds
}

const global, column = "SB_Global", "external_ids"

// Read asks an SB server.
func Read(ctx context.Context, sb *ovsdb.Conn) (State, error) {
	results, err := sb.Transact(ctx, ovn.SB.Name(), ovsdb.Select(global, column))
	if err != nil || len(results[0].Rows) == 0 {
		return StateIn(""), err
	}
	return StateIn(results[0].Rows[0][column]), nil
}

// Switch turns the brake on, off or to its default, with a threshold unless that is 0.
func Switch(ctx context.Context, sb *ovsdb.Conn, action Action, ports int) (State, error) {
	s, err := Read(ctx, sb)
	if err != nil {
		return s, err
	} else if s.Hold != nil && action == TurnOff {
		return s, errors.New("nothing was changed: the brake holds northd; first run ovndb-ocf undo, or ovndb-ocf brake release")
	}
	if action == TurnOn {
		if err := s.checkServer(ctx, sb); err != nil {
			return s, err
		}
	}
	s.On, s.Default, s.Ports = action != TurnOff, action == TurnToDefault, cmp.Or(ports, s.Ports)
	return s, s.write(ctx, sb)
}

func (s State) checkServer(ctx context.Context, sb *ovsdb.Conn) error {
	takes, err := sb.TakesUUIDs(ctx, ovn.SB.Name(), "Address_Set")
	if takes || err != nil {
		return err
	}
	// A server that takes no write at all has another cause.
	if err := s.write(ctx, sb); err != nil {
		return err
	}
	return errors.New("nothing was changed: OVS before 2.13 cannot give a row its old UUID, so SB could not be put back")
}

// Release ends the state's hold, so that northd makes SB agree with NB as that is now. It leaves a later hold alone.
func (s State) Release(ctx context.Context, sb *ovsdb.Conn) error {
	now, err := Read(ctx, sb)
	if err != nil {
		return err
	} else if now.Hold != nil && s.Hold != nil && now.Hold.Since.After(s.Hold.Since) && now.Released.After(s.Released) {
		return errors.New("that hold has ended, and the brake now holds for later deletions; see: ovndb-ocf brake status")
	}
	now.Released = time.Now().UTC()
	return now.write(ctx, sb, ovsdb.DropKey(global, ovsdb.Where{}, column, HoldKey))
}

func (s State) write(ctx context.Context, sb *ovsdb.Conn, more ...ovsdb.Operation) error {
	if _, err := versioned.Decode[Setting](s.settingText); errors.Is(err, versioned.ErrNewer) {
		return fmt.Errorf("the brake's setting: %w", err)
	}
	setting := ovsdb.SetKey(global, ovsdb.Where{}, column, settingKey, versioned.Encode(s.Setting))
	results, err := sb.Transact(ctx, ovn.SB.Name(), append(more, ovsdb.Comment("ovndb-ocf: brake"), setting)...)
	if err == nil && results[len(results)-1].Count == 0 {
		err = errors.New("it has no global row yet; start northd")
	}
	if err != nil {
		return fmt.Errorf("SB does not take the change: %w", err)
	}
	return nil
}

func whereKeyIs(key, value string) ovsdb.Where {
	return ovsdb.Where{{column, "includes", ovsdb.Map(key, value)}}
}
