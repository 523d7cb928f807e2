package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func parsePath(text string) (string, error) {
	if text != "" && !filepath.IsAbs(text) {
		return "", errors.New("want an absolute path")
	}
	return text, nil
}

func parseAddress(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.IsUnspecified() || address.IsMulticast() || address.Zone() != "" {
		return netip.Addr{}, errors.New("want one IPv4 or IPv6 address, with no port or prefix")
	}
	return address.Unmap(), nil
}

func integerIn[T int | int64 | uint16 | uint64](low, high T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(low) || n > int64(high) {
			return 0, fmt.Errorf("want a whole number from %d to %d", low, high)
		}
		return T(n), nil
	}
}

var durationUnits = map[string]time.Duration{
	"ms": time.Millisecond, "msec": time.Millisecond, "": time.Second, "s": time.Second, "sec": time.Second,
	"m": time.Minute, "min": time.Minute, "h": time.Hour, "hr": time.Hour,
}

// parseDuration reads a time as Pacemaker does: a number with a unit, or seconds.
func parseDuration(text string) (time.Duration, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 32)
	if unit, known := durationUnits[strings.ToLower(strings.TrimSpace(suffix))]; err == nil && known && time.Duration(n) <= 366*24*time.Hour/unit {
		return time.Duration(n) * unit, nil
	}
	return 0, errors.New("want a time such as 90s, 10min or 1h")
}

func parseMegabytes(text string) (int64, error) {
	n, err := integerIn[int64](1, 1<<30)(text)
	return n << 20, err
}
