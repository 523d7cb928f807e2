package backup

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
)

var errDown = errors.New("it is down")

// failFor asks a place that is down whenever that is due, and returns the time for which the guard was told to wait.
func failFor(f Finding, from time.Time, span, eachTakes time.Duration) (_ Finding, waited time.Duration) {
	var ends time.Time
	for now := from; now.Before(from.Add(span)); now = now.Add(time.Second) {
		if !ends.IsZero() && !now.Before(ends) {
			f, ends = f.After(nil, errDown, now), time.Time{}
		}
		if ends.IsZero() && f.IsDue("/place", now) {
			f, ends = f.Asking("/place", now), now.Add(eachTakes)
		}
		if evidence := f.Evidence(now); evidence != nil && !evidence.Exists() {
			waited += time.Second
		}
	}
	return f, waited
}

func TestNewClusterWaitsForASilentPlaceOnceAndWithinABound(t *testing.T) {
	for _, eachTakes := range []time.Duration{time.Second, Patience} {
		_, waited := failFor(Finding{}, time.Now(), time.Hour, eachTakes)

		assert.Equal(t, Patience, waited, "a question takes %v", eachTakes)
	}
}

func TestSilenceLongBeforeADeploymentDoesNotUseUpItsWait(t *testing.T) {
	now := time.Now()
	f, _ := failFor(Finding{}, now.Add(-time.Hour), 2*time.Second, time.Second)

	_, waited := failFor(f, now, time.Hour, time.Second)

	assert.Equal(t, Patience, waited)
}

func TestSilenceNeverTakesBackACloud(t *testing.T) {
	now, cloud := time.Now(), &guard.Saved{Kind: guard.InBackup, Name: "/place"}
	f := Finding{}.Asking("/place", now).After(cloud, nil, now)

	f, _ = failFor(f, now, time.Hour, time.Second)

	require.Equal(t, errDown.Error(), f.Fault)
	assert.Equal(t, cloud, f.Evidence(now.Add(time.Hour)))
	assert.False(t, f.Asking("/another", now).Evidence(now).Exists())
}

func TestEmptyAnswerHoldsNothingBackWhileItIsAskedAgain(t *testing.T) {
	now := time.Now()
	f := Finding{}.Asking("/place", now).After(nil, nil, now)

	_, waited := failFor(f, now, time.Hour, time.Minute)
	assert.Zero(t, waited)

	_, waited = failFor(f, now.Add(24*time.Hour), time.Hour, time.Minute)
	assert.Equal(t, Patience, waited, "the cloud may have been shipped since")
}
