package pcs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	exporterPort = 9641
	// prometheusAddress is on the loopback of the bridge's namespace.
	prometheusAddress = "127.0.0.1:9090"
)

// Prometheus is a real one that scrapes "metrics --listen" on each node, and has the packaged alerts.
type Prometheus struct {
	// Began is when it first had every node's metrics.
	Began time.Time

	lab      *Lab
	interval time.Duration
	client   http.Client
}

// Series is one of those in the answer to a query.
type Series struct {
	Labels  map[string]string `json:"metric"`
	Samples []Sample          `json:"values"`
}

// Sample is a series' value at a time.
type Sample struct {
	At    time.Time
	Value float64
}

// UnmarshalJSON reads Prometheus's pair of a number and a string.
func (s *Sample) UnmarshalJSON(text []byte) error {
	var pair [2]jsontext.Value
	if err := json.Unmarshal(text, &pair); err != nil {
		return err
	}
	seconds, timeErr := strconv.ParseFloat(string(pair[0]), 64)
	value, valueErr := strconv.ParseFloat(strings.Trim(string(pair[1]), `"`), 64)
	s.At, s.Value = time.UnixMilli(int64(seconds*1000)), value
	return errors.Join(timeErr, valueErr)
}

// Rule is an alert of alerts.yml, as Prometheus last evaluated it.
type Rule struct {
	Name  string `json:"name"`
	Query string `json:"query"`
	// Seconds is how long it is pending before it fires.
	Seconds float64 `json:"duration"`
	// Health is "ok" once the query has run, and State is "inactive", "pending" or "firing".
	Health string `json:"health"`
	Error  string `json:"lastError"`
	State  string `json:"state"`
}

// StartPrometheus also keeps an exporter running on each node that is on. Remote is the program that has it.
func (l *Lab) StartPrometheus(remote Agent, interval time.Duration) *Prometheus {
	l.t.Helper()
	for _, node := range l.Nodes {
		l.tasks.Go(func() { node.keepExporter(remote) })
	}
	p := &Prometheus{lab: l, interval: interval}
	p.client = http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: l.dialOnBridge}}
	p.start()
	l.Await("the first scrapes", func() error {
		scraped, err := p.Query("ovndb_status_level")
		if err == nil && len(scraped) < len(l.Nodes) {
			err = fmt.Errorf("Prometheus has only %v", scraped)
		}
		return err
	})
	p.Began = time.Now()
	return p
}

func (n *Node) exporterAddress() string { return netip.AddrPortFrom(n.IP(), exporterPort).String() }

func (n *Node) keepExporter(remote Agent) {
	// A node may have got a new disk.
	const start = `ln -sf "$1" /usr/local/bin/ovndb-ocf-remote
		exec ovndb-ocf metrics --listen "$0" </dev/null >>/var/log/exporter.log 2>&1`
	for n.lab.sleep(time.Second) {
		_, err := os.Stat(n.root() + "/run/booted")
		if err == nil && len(n.Pids("ovndb-ocf", "--listen"))+len(n.Pids("ovndb-ocf-remote", "--listen")) == 0 {
			_, _ = n.Try("setsid", "-f", "sh", "-c", start, n.exporterAddress(), string(remote)) // the node may have lost its power
		}
	}
}

func (l *Lab) dialOnBridge(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = l.bridge.inside(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

func (p *Prometheus) start() {
	l := p.lab
	project, err := ProjectDir()
	l.must(err)
	config := fmt.Sprintf("global: {scrape_interval: %[1]v, evaluation_interval: %[1]v}\nrule_files: [%q]\n"+
		"scrape_configs:\n- job_name: ovndb\n  static_configs:\n", p.interval, filepath.Join(project, "packaging/alerts.yml"))
	for _, node := range l.Nodes {
		config += fmt.Sprintf("  - {targets: [%q], labels: {instance: %s}}\n", node.exporterAddress(), node.Name)
	}
	configFile := filepath.Join(l.dir, "prometheus.yml")
	l.must(os.WriteFile(configFile, []byte(config), 0o600))

	server := exec.CommandContext(l.ctx, "nsenter", "--target", l.bridge.pid(), "--net", "prometheus", "--log.level=error",
		"--config.file="+configFile, "--storage.tsdb.path="+filepath.Join(l.dir, "prometheus"), "--web.listen-address="+prometheusAddress)
	server.Env, server.Stderr, server.SysProcAttr = cleanEnv, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	l.tasks.Go(func() {
		// Pdeathsig goes by the thread, and the lab ends each one that has entered a namespace.
		runtime.LockOSThread()
		started <- server.Start()
		_ = server.Wait() // the lab's end kills it
	})
	l.must(<-started)
}

func ask[T any](p *Prometheus, path string, parameters url.Values) (data T, err error) {
	response, err := p.client.Get("http://" + prometheusAddress + "/api/v1/" + path + "?" + parameters.Encode())
	if err != nil {
		return data, err
	}
	defer response.Body.Close()
	var answer struct {
		Data  T      `json:"data"`
		Error string `json:"error"`
	}
	err = json.UnmarshalRead(response.Body, &answer)
	if err == nil && answer.Error != "" {
		err = fmt.Errorf("%v: %s", parameters, answer.Error)
	}
	return answer.Data, err
}

// Query returns the series that a query has now, each with one sample.
func (p *Prometheus) Query(query string) ([]Series, error) { return p.QuerySince(query, time.Now()) }

// QuerySince runs a query over a span of time that ends now, as Grafana does.
func (p *Prometheus) QuerySince(query string, since time.Time) ([]Series, error) {
	data, err := ask[struct {
		Result []Series `json:"result"`
	}](p, "query_range", url.Values{
		"query": {query}, "step": {fmt.Sprint(p.interval.Seconds() / 2)},
		"start": {since.Format(time.RFC3339Nano)}, "end": {time.Now().Format(time.RFC3339Nano)},
	})
	return data.Result, err
}

// AwaitResult waits until a query has a series.
func (p *Prometheus) AwaitResult(query string) {
	p.lab.t.Helper()
	p.lab.Await(query, func() error {
		series, err := p.Query(query)
		if err == nil && len(series) == 0 {
			err = errors.New("it has no series")
		}
		return err
	})
}

// Rules returns every alert.
func (p *Prometheus) Rules() (rules []Rule, err error) {
	data, err := ask[struct {
		Groups []struct {
			Rules []Rule `json:"rules"`
		} `json:"groups"`
	}](p, "rules", nil)
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules, err
}
