package daemon

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
)

const (
	defaultProbeTime = DefaultProbe * time.Millisecond
	// ownProbeOverdue is when a northd that has heard nothing must have probed the server itself.
	ownProbeOverdue = defaultProbeTime + answerTime
	// askInterval is for a holder whose death shows only if the server writes to it.
	askInterval = 2 * time.Second
	// deadAfter is the number of retransmissions that go unanswered in about a second and a half.
	deadAfter = 3
	// recomputedPerSecond is the least of SB's file that a northd at work gets through in a second.
	recomputedPerSecond = 2 << 20
)

// lockHolder is the northd that has SB's lock, if it is a peer on TCP.
//
// The kernel of a dead one takes no packets. A frozen one looks like one that recomputes, so both get the 10 s
// of OVS's own probe from the moment at which they had reason to speak, and longer in a large cloud.
type lockHolder struct {
	address netip.AddrPort
	// isUnclear says that it is one of several peers.
	isUnclear bool
	// hasUsualProbe says that it probes the server after 5 s of quiet.
	hasUsualProbe bool
	// wasProbed says that a plain remote's probe has applied to it until now.
	wasProbed bool
	// owesSince is zero unless it has had reason to speak, and has not.
	owesSince time.Time
	// isSuspected says that it was last judged to be stalled.
	isSuspected bool
	// trustedUntil follows a suspicion that was wrong. Each puts the listener's other busy clients at risk.
	trustedUntil time.Time
}

// sight is what one look shows of the holder and its surroundings.
type sight struct {
	process.Peer
	now, nbWritten time.Time
	sbSize         int64
	// probe is that of its listener, in milliseconds.
	probe int
}

// choose takes the peers that the server has written to while it was asked for the lock.
func (h *lockHolder) choose(written []netip.AddrPort) {
	switch {
	case slices.Contains(written, h.address):
	case len(written) == 1:
		*h = lockHolder{address: written[0], wasProbed: h.wasProbed}
	default:
		*h = lockHolder{isUnclear: len(written) > 0, wasProbed: h.wasProbed}
	}
}

// patience is how long the holder may owe an answer before the short probe begins.
func (s sight) patience() time.Duration {
	return max(time.Duration(s.sbSize/recomputedPerSecond)*time.Second-defaultProbeTime, defaultProbeTime)
}

// reliesOnOwnProbe says that the holder's silence alone shows its death in time, so that the server need not write to it.
func (h *lockHolder) reliesOnOwnProbe(s sight) bool {
	return h.hasUsualProbe && s.probe == PatientProbe && s.patience() == defaultProbeTime && s.now.After(h.trustedUntil)
}

// awaitsOwnProbe says that a request for the lock would put off the holder's own probe, which is due before long.
func (h *lockHolder) awaitsOwnProbe(s sight) bool {
	// Many changes of NB give northd nothing to say, so one that owes an answer gets the chance to probe.
	isWanted := h.reliesOnOwnProbe(s) || h.hasUsualProbe && !h.owesSince.IsZero()
	return isWanted && s.quiet() > askInterval && s.quiet() < ownProbeOverdue
}

// quiet is the time since either side last sent data.
func (s sight) quiet() time.Duration { return min(s.Silence, s.Unaddressed) }

// judge says whether the holder's listener needs the short probe, and when to look again.
func (h *lockHolder) judge(s sight) (isStalled bool, pause time.Duration) {
	h.noteDebt(s)
	// Whoever has chosen another probe has chosen how long a northd may be busy.
	mayDrop := s.probe == PatientProbe && s.now.After(h.trustedUntil) && !h.owesSince.IsZero()
	left := s.patience() - s.now.Sub(h.owesSince)
	h.isSuspected = s.Retransmits >= deadAfter || mayDrop && left <= 0
	pause = askInterval
	switch {
	case h.isSuspected:
		return true, answerTime
	case s.Retransmits > 0:
		return false, answerTime
	case h.awaitsOwnProbe(s):
		pause = ownProbeOverdue - s.quiet()
	case h.reliesOnOwnProbe(s):
		// The request for the lock has just ended the quiet.
		pause = ownProbeOverdue
	}
	if mayDrop {
		pause = min(pause, left)
	}
	return false, pause
}

func (h *lockHolder) noteDebt(s sight) {
	spoke := s.now.Add(-s.Silence)
	// The kernel's clock is coarse.
	if !h.owesSince.IsZero() && spoke.After(h.owesSince.Add(answerTime/10)) {
		h.owesSince = time.Time{}
		if h.isSuspected {
			h.trustedUntil = s.now.Add(PatientProbe * time.Millisecond)
		}
	}
	switch {
	case h.wasProbed && s.Silence >= overdue:
		h.owe(spoke)
	case h.hasUsualProbe && s.quiet() >= ownProbeOverdue:
		h.owe(s.now.Add(-s.quiet()))
	case s.nbWritten.After(spoke.Add(recheckInterval)):
		// What is written to NB sooner is mostly northd's own report of what it has done.
		h.owe(s.nbWritten)
	}
}

func (h *lockHolder) owe(since time.Time) {
	if h.owesSince.IsZero() || since.Before(h.owesSince) {
		h.owesSince = since
	}
}
