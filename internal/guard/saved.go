package guard

import "fmt"

// Saved is the best copy that a node keeps beside its databases, or can reach.
type Saved struct {
	// Name says where it is.
	Name   string `json:"name"`
	Counts Counts `json:"counts"`
}

func (s Saved) String() string { return fmt.Sprintf("%s (%d ports)", s.Name, s.Counts.Ports) }
