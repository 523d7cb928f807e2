// Package age reads a length of time, in one grammar for flags, parameters and files.
package age

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// Day is always 24 hours.
const Day = 24 * time.Hour

var (
	errForm    = errors.New("want a time such as 90s, 10min, 1h30m or 30d")
	errTooLong = errors.New("that is too long a time")
)

var part = pattern.Lazy(`^\s*(\d+\.?\d*|\.\d+)\s*([a-zµμ]+)`)

// unitNamed has the units of Pacemaker and of Go, and the English words.
func unitNamed(name string) (unit time.Duration, known bool) {
	switch name {
	case "ns":
		return time.Nanosecond, true
	case "us", "µs", "μs", "usec":
		return time.Microsecond, true
	case "ms", "msec":
		return time.Millisecond, true
	case "s", "ss", "sec", "secs", "second", "seconds":
		return time.Second, true
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, true
	case "h", "hs", "hr", "hrs", "hour", "hours":
		return time.Hour, true
	case "d", "ds", "day", "days":
		return Day, true
	case "w", "week", "weeks":
		return 7 * Day, true
	}
	return 0, false
}

// Parse reads numbers that each have a unit, such as "1h30m", "1.5 hours" or "2w". Only 0 needs none.
func Parse(text string) (total time.Duration, err error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "0" {
		return 0, nil
	}
	for isFirst := true; isFirst || text != ""; isFirst = false {
		match := part().FindStringSubmatch(text)
		if match == nil {
			return 0, errForm
		}
		unit, known := unitNamed(match[2])
		if !known {
			return 0, errForm
		}
		length, fits := times(match[1], unit)
		if !fits || total > math.MaxInt64-length {
			return 0, errTooLong
		}
		total, text = total+length, text[len(match[0]):]
	}
	return total, nil
}

// times multiplies a unit by a decimal number, which no float would hold exactly.
func times(number string, unit time.Duration) (length time.Duration, fits bool) {
	if unit < time.Second {
		length, err := time.ParseDuration(number + strings.TrimPrefix(unit.String(), "1"))
		return length, err == nil
	}
	length, err := time.ParseDuration(number + "s")
	seconds := unit / time.Second
	return length * seconds, err == nil && length <= math.MaxInt64/seconds
}

// ParseSeconds is Parse for a setting in which a whole number alone is seconds.
func ParseSeconds(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if strings.Trim(text, "0123456789") == "" {
		text += "s"
	}
	return Parse(text)
}
