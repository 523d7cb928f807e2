package agent

import (
	"context"
	"errors"
)

// Standby is what monitors remember of the standby northd.
type Standby struct {
	// Checked says that the installation was looked at, and IsPossible that it can have one.
	Checked    bool `json:"checked,omitzero"`
	IsPossible bool `json:"is_possible,omitzero"`
	// Obstacle is the last reason for having none that was logged.
	Obstacle string `json:"obstacle,omitzero"`
}

// keepStandby is for a follower that has finished its sync.
func (a *Agent) keepStandby(ctx context.Context) {
	following, standby := a.following(), &a.common.Standby
	if !a.Config.ManageNorthd || !a.Config.StandbyNorthd || following == nil || following.Syncing || ctx.Err() != nil {
		return
	}
	if !standby.Checked {
		obstacle := a.Northd.StandbyObstacle(ctx)
		standby.IsPossible = obstacle == nil
		standby.Checked = standby.IsPossible || errors.Is(obstacle, errors.ErrUnsupported)
		a.noteStandby(obstacle)
	}
	if standby.IsPossible {
		a.noteStandby(a.Northd.StandBy(ctx))
	}
}

// noteStandby logs an obstacle once. A failover only takes longer for it.
func (a *Agent) noteStandby(obstacle error) {
	var text string
	if obstacle != nil {
		text = obstacle.Error()
	}
	if text != "" && text != a.common.Standby.Obstacle {
		a.Log.Infof("no standby northd runs here: %s", text)
	}
	a.common.Standby.Obstacle = text
}
