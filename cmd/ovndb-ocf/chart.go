package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/guard"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/history"
)

// A tick of the time axis stands every tickWidth columns.
const chartWidth, chartHeight, tickWidth = 61, 8, 15

// printChart shows in each column the lowest count of its time, so that no loss is hidden.
func printChart(w world, h *history.History, end time.Time) {
	label, value := "ports", func(c guard.Counts) int { return c.Ports }
	if db, _ := ovn.Named(h.Schema.Name); db == ovn.ICNB {
		label, value = "transit switches", func(c guard.Counts) int { return c.Switches }
	} else if db.Side() == ovn.SB {
		label, value = "port bindings", func(c guard.Counts) int { return c.Bindings }
	}
	start := end
	if i := slices.IndexFunc(h.Points, func(p history.Point) bool { return !p.Time.IsZero() }); i >= 0 {
		start = h.Points[i].Time
	}
	span := max(end.Sub(start), time.Second)
	column := func(t time.Time) int {
		return int(min(max(float64(t.Sub(start))/float64(span), 0), 1) * (chartWidth - 1))
	}
	top, columns := 1, slices.Repeat([]int{math.MaxInt}, chartWidth)
	for i, point := range h.Points {
		first, next := column(point.Time), chartWidth
		if i+1 < len(h.Points) {
			next = max(column(h.Points[i+1].Time), first+1)
		}
		for x := first; x < next; x++ {
			columns[x], top = min(columns[x], value(point.Counts)), max(top, value(point.Counts))
		}
	}
	w.printf("%s: %s, over %d changes\n", h.Schema.Name, label, len(h.Points))
	for y := chartHeight; y > 0; y-- {
		line := []byte(strings.Repeat(" ", chartWidth))
		for x, count := range columns {
			if min(count, top)*chartHeight > top*(y-1) {
				line[x] = '#'
			}
		}
		w.printf("%7s |%s\n", map[int]string{chartHeight: fmt.Sprint(top)}[y], strings.TrimRight(string(line), " "))
	}
	axis := []byte(strings.Repeat("+"+strings.Repeat("-", tickWidth-1), chartWidth/tickWidth) + "+")
	for _, gap := range h.Gaps {
		copy(axis[column(gap.From):], strings.Repeat("?", max(column(gap.To)-column(gap.From), 0)+1))
	}
	for _, loss := range h.Losses {
		axis[column(loss.Time)] = '^'
	}
	w.printf("%7d  %s\n", 0, axis)
	printTicks(w, start, span)
	w.printf("At the end: %s.\n", h.Points[len(h.Points)-1].Counts.Brief())
}

func printTicks(w world, start time.Time, span time.Duration) {
	if start.IsZero() {
		w.printf("%9s%s\n", "", "undated")
		return
	}
	format, ticks := "15:04", ""
	if span < 10*time.Minute {
		format = time.TimeOnly
	} else if span > 20*time.Hour {
		format = "Jan 2 15:04"
	}
	for x := 0; x < chartWidth; x += tickWidth {
		ticks += fmt.Sprintf("%-*s", tickWidth, start.Add(span/(chartWidth-1)*time.Duration(x)).Local().Format(format))
	}
	w.printf("%9s%s\n%9s%s\n", "", strings.TrimRight(ticks, " "), "", start.Local().Format("2006-01-02, in MST"))
}
