// Package exporter serves metrics to Prometheus. Only ovndb-ocf-remote imports it.
package exporter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	// freshFor is how long one round's result answers further scrapes.
	freshFor = 2 * time.Second
	// scrapePatience is well within Prometheus's default timeout of 10 s.
	scrapePatience = 4 * time.Second
	// roundTimeout leaves room for Pacemaker and the master not to answer, one after the other.
	roundTimeout = 2 * time.Minute
	// clientTimeout bounds the reading of a request, and the writing of its answer.
	clientTimeout = 30 * time.Second
	idleTimeout   = 5 * time.Minute
	maxScrapes    = 100
)

// Source looks at the node, and returns its metrics in Prometheus's text format.
type Source = func(context.Context) (string, error)

// Serve answers at /metrics until the context ends.
func Serve(ctx context.Context, listener net.Listener, source Source) error {
	return serve(ctx, listener, &gatherer{ctx: ctx, source: source, freshFor: freshFor, patience: scrapePatience})
}

func serve(ctx context.Context, listener net.Listener, metrics prometheus.Gatherer) error {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	routes.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	server := http.Server{Handler: routes, ReadTimeout: clientTimeout, WriteTimeout: clientTimeout, IdleTimeout: idleTimeout}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	err := server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// gatherer runs one round at a time, and only for a scrape.
type gatherer struct {
	ctx                context.Context
	source             Source
	freshFor, patience time.Duration

	mutex sync.Mutex
	// done is closed when the newest round has ended.
	done chan struct{}
	// ended is zero while that round runs.
	ended    time.Time
	families []*dto.MetricFamily
	err      error
}

// Gather answers with the round before if this one is slow. Rounds are slow when the master or Pacemaker hangs,
// and a scrape that timed out then would end every alert. The metrics carry the time at which they were gathered.
func (g *gatherer) Gather() ([]*dto.MetricFamily, error) {
	select {
	case <-g.round():
	case <-time.After(g.patience):
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.families, g.err
}

// round starts one, unless one runs or has just ended.
func (g *gatherer) round() (done <-chan struct{}) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.done == nil {
		g.err = errors.New("the first look at this node has not ended yet; see: ovndb-ocf status")
	} else if g.ended.IsZero() || time.Since(g.ended) < g.freshFor {
		return g.done
	}
	g.done, g.ended = make(chan struct{}), time.Time{}
	go func() {
		families, err := g.look()
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.families, g.err, g.ended = families, err, time.Now()
		close(g.done)
	}()
	return g.done
}

func (g *gatherer) look() ([]*dto.MetricFamily, error) {
	ctx, cancel := context.WithTimeout(g.ctx, roundTimeout)
	defer cancel()
	text, err := g.source(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	byName, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("read the metrics: %w", err)
	}
	byOrder := func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) }
	return slices.SortedFunc(maps.Values(byName), byOrder), nil
}
