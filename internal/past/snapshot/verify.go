package snapshot

import "context"

// Verification says whether one snapshot would restore. One that cannot be opened has no ID.
type Verification struct {
	ID    string `json:"id"`
	OK    bool   `json:"ok"`
	Fault string `json:"fault,omitzero"`
}

// Verify replays the snapshots of some names, or with no name all of them.
func (s Stores) Verify(ctx context.Context, names []string) (results []Verification, err error) {
	var chosen []Snapshot
	var faults []error
	if len(names) == 0 {
		chosen, faults = s.List()
	}
	for _, name := range names {
		found, err := s.Find(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, found)
	}
	for _, fault := range faults {
		results = append(results, Verification{Fault: fault.Error()})
	}
	for _, one := range chosen {
		result := Verification{ID: one.ID, OK: true}
		if err := one.Prove(ctx); err != nil {
			result.OK, result.Fault = false, err.Error()
		}
		results = append(results, result)
	}
	return results, nil
}
