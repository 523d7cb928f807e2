package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/age"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/pattern"
)

// exactTime is a form that --at takes back.
const exactTime = history.ExactTime

// moment is a time as people give it. "12:00:05" means the first instant of that second,
// so that whoever gives the second of an accident gets the state before it.
type moment struct {
	first time.Time
	isNow bool
}

// instant names a state. That of "now" is the latest, even if its records are dated later.
func (m moment) instant() time.Time {
	if m.isNow {
		return history.EndOfTime
	}
	return m.first
}

var (
	clockPattern = pattern.Lazy(`^(TODAY |YESTERDAY )?(\d\d?:\d\d.*)$`)
	timePattern  = pattern.Lazy(`^(2\d{3})[-/.]?(\d\d)[-/.]?(\d\d)` +
		`(?:[-T _]*(\d\d?):?(\d\d)(?::?(\d\d)([.,]\d+)?)?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$`)
)

// duration is the value of a flag, which cli.Context.Duration reads.
type duration struct{ time.Duration }

// Set takes a sign, and leaves it to the command to refuse one.
func (d *duration) Set(text string) (err error) {
	unsigned, isNegative := strings.CutPrefix(text, "-")
	d.Duration, err = age.ParseSeconds(strings.TrimPrefix(unsigned, "+"))
	if isNegative {
		d.Duration = -d.Duration
	}
	return err
}

func durationFlag(name string, value time.Duration, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Value: &duration{value}, Usage: usage}
}

// timeFlag returns the zero moment for a flag that is not given.
func (w world) timeFlag(c *cli.Context, name string) (moment, error) {
	if !c.IsSet(name) {
		return moment{}, nil
	}
	return w.readTime(c, "--"+name+" ", c.String(name))
}

// readTime says how it has read a time, since a controller's zone is often not the operator's.
func (w world) readTime(c *cli.Context, label, text string) (moment, error) {
	m, err := parseMoment(text, time.Now())
	if err == nil && m.first.After(time.Now()) {
		err = fmt.Errorf("that is %s, which is in the future", m.first.Local().Format(time.RFC3339))
	}
	if err != nil {
		return m, usageError("%s%q: %v", label, text, err)
	}
	if c.Bool("json") {
		w.stdout = w.stderr
	}
	w.printf("Read %s%q as %s.\n", label, text, m.first.Local().Format("2006-01-02 15:04:05 MST (UTC-07:00)"))
	return m, nil
}

// parseMoment reads a time of day, a date with its year first, a Unix time, or an age. A time without a zone is in now's.
func parseMoment(text string, now time.Time) (moment, error) {
	text = strings.ToUpper(strings.Join(strings.Fields(strings.Trim(text, " \t\r\n\"'")), " "))
	if text == "NOW" {
		return moment{first: now, isNow: true}, nil
	}
	if match := clockPattern().FindStringSubmatch(text); match != nil {
		return parseClock(match[1], match[2], now)
	}
	if match := timePattern().FindStringSubmatch(text); match != nil {
		return parseDate(match, now.Location())
	}
	if n, err := strconv.ParseInt(strings.TrimPrefix(text, "@"), 10, 64); err == nil && n > 1e11 {
		return moment{first: time.UnixMilli(n)}, nil
	} else if err == nil && n > 1e8 {
		return moment{first: time.Unix(n, 0)}, nil
	}
	if length, err := age.Parse(strings.TrimSuffix(strings.TrimPrefix(text, "-"), "AGO")); err == nil && text != "0" {
		return moment{first: now.Add(-length)}, nil
	}
	return moment{}, errors.New(`want a time such as 14:03, a date with its year first, ` +
		`such as "2026-01-31 12:00:05" with an optional Z or +01:00, or an age such as 2h`)
}

// parseClock reads a time of day as the last that the clock has shown, unless a day is named.
func parseClock(day, clock string, now time.Time) (m moment, err error) {
	// The time's own zone may be a day ahead.
	days := map[string][]int{"": {1, 0, -1, -2}, "TODAY ": {0}, "YESTERDAY ": {-1}}[day]
	for _, ahead := range days {
		m, err = parseMoment(now.AddDate(0, 0, ahead).Format(time.DateOnly)+" "+clock, now)
		if err == nil && !m.first.After(now) || err != nil && ahead <= 0 {
			break
		}
	}
	return m, err
}

func parseDate(match []string, local *time.Location) (moment, error) {
	padded := func(digits string) string { return fmt.Sprintf("%02s", digits) }
	text := fmt.Sprintf("%s-%s-%s %s:%s:%s%s", match[1], match[2], match[3], padded(match[4]), padded(match[5]), padded(match[6]), match[7])
	zone := strings.ReplaceAll(match[8], ":", "")
	at, err := time.ParseInLocation(time.DateTime, text, local)
	if zone != "" {
		if zone[0] != '+' && zone[0] != '-' {
			zone = "+00"
		}
		at, err = time.Parse(time.DateTime+"-0700", text+(zone + "00")[:5])
	}
	switch {
	case err != nil:
		return moment{}, errors.New("there is no such date or time")
	case zone == "" && at.Format(time.DateTime) != text[:len(time.DateTime)],
		zone == "" && (at.Add(time.Hour).Hour() == at.Hour() || at.Add(-time.Hour).Hour() == at.Hour()):
		return moment{}, errors.New("the clocks changed then, so that is ambiguous; add its offset, such as +01:00")
	}
	return moment{first: at}, nil
}
