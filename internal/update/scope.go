package update

import (
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/ovndb-ocf/ovndb-ocf/internal/container"
)

// Scope is what an update has to restart.
type Scope int

// The scopes.
const (
	// Nothing says that this node runs the image already.
	Nothing Scope = iota
	// ThisNode moves the bundle's tag here, and restarts one replica.
	ThisNode
	// MovedTag restarts every replica, because the bundle's name for its image has come to mean another.
	MovedTag
	// NewName gives the bundle another name for its image, which restarts every replica.
	NewName
)

// MayMoveTag says why this node alone cannot be given an image, or returns nil.
func (h Host) MayMoveTag(image string) error {
	bundle := h.Container.Bundle
	if container.IsFloating(bundle.Image) || image == bundle.Image {
		return nil
	}
	return fmt.Errorf("nothing was changed: %s names %s, which is no floating tag such as :pcmklatest; "+
		"update every node at once with: ovndb-ocf update-image %s", bundle.Name, bundle.Image, image)
}

// Scope changes nothing.
func (u Update) Scope(ctx context.Context, onlyThisNode bool) Scope {
	keepsName := u.Image == u.Container.Image
	switch {
	case (onlyThisNode || keepsName) && u.Runs(ctx, u.Image):
		return Nothing
	case onlyThisNode:
		return ThisNode
	case keepsName:
		return MovedTag
	}
	return NewName
}

// CarryOut runs the update.
func (u Update) CarryOut(ctx context.Context, scope Scope) error {
	// A lost terminal must not end the process that holds the last writes, or has a ban to lift.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	switch scope {
	case Nothing:
		return nil
	case ThisNode:
		return u.RunOnThisNode(ctx)
	}
	return u.Run(ctx)
}
