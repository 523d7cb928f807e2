// Package brake keeps running instances on the network through a mass deletion in NB.
//
// Instances depend on SB alone, and northd derives SB from NB. So the half of the brake beside NB
// writes a hold into SB's global row, and the half beside SB, on every node, then takes northd's
// lock and undoes what northd has done.
package brake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/versioned"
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
	// Ports is how many bound ports a loss must reach.
	Ports int `json:"ports"`
	// Released is when the last hold ended. No deletion before then counts again.
	Released time.Time `json:"released,omitzero"`
}

// Hold is the brake's stop of northd.
type Hold struct {
	// Since is the time of the first deletion that reached a bound port, and Ports how many were reached when the brake held.
	Since time.Time  `json:"since"`
	Ports int        `json:"ports"`
	Node  guard.Node `json:"node"`
	// Reverted says that SB has been put back as it was before then.
	Reverted bool `json:"reverted"`
}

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
	s.Setting, _ = versioned.Decode[Setting](s.settingText)
	if s.Ports <= 0 {
		s.Ports = DefaultPorts
	}
	if hold, err := versioned.Decode[Hold](s.holdText); err == nil {
		s.Hold = &hold
	}
	return s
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

// Switch turns the brake on or off, with a threshold unless that is 0.
func Switch(ctx context.Context, sb *ovsdb.Conn, on bool, ports int) (State, error) {
	s, err := Read(ctx, sb)
	if err != nil {
		return s, err
	} else if s.Hold != nil && !on {
		return s, errors.New("nothing was changed: the brake holds northd; first run ovndb-ocf undo, or ovndb-ocf brake release")
	}
	if takes, err := sb.TakesUUIDs(ctx, ovn.SB.Name(), "Address_Set"); on && !takes {
		return s, cmp.Or(err, s.write(ctx, sb), errors.New("nothing was changed: OVS before 2.13 cannot give a row its old UUID, so SB could not be put back"))
	}
	s.On, s.Ports = on, cmp.Or(ports, s.Ports)
	return s, s.write(ctx, sb)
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
	results, err := sb.Transact(ctx, ovn.SB.Name(), append(more, ovsdb.Comment("ovndb-ocf: brake"), ovsdb.SetKey(global, ovsdb.Where{}, column, settingKey, versioned.Encode(s.Setting)))...)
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
