package age

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryFormOfPacemakerGoAndEnglishIsRead(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		0:                       {"0", "0s", " 0 days "},
		1500 * time.Microsecond: {"1.5ms", "1500us", "1500µs", "1ms500000ns"},
		90 * time.Second:        {"90s", "90 SEC", "90000msec", "1m30s", "1.5min", "1 minute 30 seconds", ".025h", "90.s"},
		26 * time.Hour:          {"26hr", "1d2h", "1 day 120 minutes", "26 Hours"},
		14 * Day:                {"2w", "2 weeks", "14d", "336h"},
	} {
		for _, text := range texts {
			got, err := Parse(text)

			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
}

func TestWhatIsNoAgeIsRefused(t *testing.T) {
	for _, text := range []string{"", "30", "h", "1h30", "-1h", "1,5h", "1 month", "1y", "1e3s", "1h ago", "1..5s"} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, "such as", text)
	}
	for _, text := range []string{"99999999999999999999s", "200000d", "100000d100000d"} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, "too long", text)
	}
}

func TestNumberAloneCanBeSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{"7": 7 * time.Second, "007": 7 * time.Second, "36h": 36 * time.Hour} {
		got, err := ParseSeconds(text)

		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}
