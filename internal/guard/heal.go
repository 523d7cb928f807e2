package guard

// WhichFiles says which files of a copy a source would heal.
type WhichFiles struct{ NB, SB bool }

// Any reports whether there is something to heal.
func (w WhichFiles) Any() bool { return w.NB || w.SB }

// Heals returns the files of a copy to take from source: those that are
// missing, recreated or damaged. It never touches a vouched copy, and never
// pairs a file with one of another cluster.
func Heals(source, own Copy, damaged WhichFiles, w *Witness) WhichFiles {
	switch {
	case w.Vouches(own) || own.Unreadable:
		return WhichFiles{}
	case source.Damage != "" || !source.Lineages.Complete():
		return WhichFiles{}
	case w != nil && source.Lineages != w.Lineages, w == nil && source.Counts.NBIsEmpty():
		return WhichFiles{}
	}
	sameNB, sameSB := own.Lineages.NB == source.Lineages.NB, own.Lineages.SB == source.Lineages.SB
	files := WhichFiles{
		NB: damaged.NB || !sameNB && own.Counts.NBIsEmpty(),
		SB: damaged.SB || !sameSB && own.Counts.Datapaths == 0,
	}
	// What precedes the damage may be newer than the source, and an operator may want it.
	if !files.NB && !sameNB || !files.SB && !sameSB || files.NB && sameNB && source.Stamp.Below(own.Stamp) {
		return WhichFiles{}
	}
	return files
}

// MayNeedHealing is false for a copy that no source could heal, whatever the witness says.
func (c Copy) MayNeedHealing() bool {
	return c.Damage != "" || c.Counts.NBIsEmpty() || c.Counts.Datapaths == 0
}

// IsNewerThan orders two sources by stamp, then by their last change.
func (c Copy) IsNewerThan(other Copy) bool {
	return other.Stamp.Below(c.Stamp) || other.Stamp == c.Stamp && c.Changed.After(other.Changed)
}
