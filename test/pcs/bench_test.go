package pcs_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var stopwatch = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "stopwatch")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./stopwatch")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return path, build.Run()
})

// sample is one run of a program, or the medians of several.
type sample struct {
	// least and most are the extremes of the times.
	time, least, most time.Duration
	kB                int
	// forks counts the runs that started another program.
	forks int
}

func (s sample) String() string { return fmt.Sprintf("%s, %.1f MB", s.spread(), float64(s.kB)/1024) }

func (s sample) spread() string {
	unit := min(s.time/100, time.Millisecond).Round(10 * time.Microsecond)
	return fmt.Sprintf("%v (%v to %v)", s.time.Round(unit), s.least.Round(unit), s.most.Round(unit))
}

func parseSample(b *testing.B, out string, wantCode int) (s sample) {
	b.Helper()
	var code int
	_, err := fmt.Sscan(out, &code, &s.time, &s.kB, &s.forks)
	require.NoError(b, err, out)
	require.Equal(b, wantCode, code, "the exit code")
	return s
}

// inTurn runs each piece of work in every round, so that a noisy moment hits them
// all, and returns their medians. The order varies, since one run cools the caches for the next.
func inTurn(rounds int, works ...func() sample) (medians []sample) {
	samples := make([][]sample, len(works))
	for range rounds {
		for _, i := range rand.Perm(len(works)) {
			samples[i] = append(samples[i], works[i]())
		}
	}
	for _, runs := range samples {
		medians = append(medians, medianOf(runs))
	}
	return medians
}

func medianOf(runs []sample) (median sample) {
	var times, sizes []int
	for _, run := range runs {
		times, sizes, median.forks = append(times, int(run.time)), append(sizes, run.kB), median.forks+run.forks
	}
	slices.Sort(times)
	slices.Sort(sizes)
	median.time, median.kB = time.Duration(times[len(runs)/2]), sizes[len(runs)/2]
	median.least, median.most = time.Duration(times[0]), time.Duration(times[len(runs)-1])
	return median
}

func ratio[T int | time.Duration](a, b T) float64 { return float64(a) / float64(b) }

// report prints one row of the result. A miss fails the benchmark, which still goes on to print its other rows.
func report(b *testing.B, holds bool, format string, args ...any) {
	verdict := "holds "
	if !holds {
		verdict = "MISSED"
		b.Fail()
	}
	fmt.Printf("%s  %s\n", verdict, fmt.Sprintf(format, args...))
}
