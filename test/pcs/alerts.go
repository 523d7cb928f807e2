package pcs

import (
	"fmt"
	"slices"
	"time"
)

// Alert is the name of one in alerts.yml.
type Alert string

// alertDelay is how long an alert may outlast its fault: a node's next report, a scrape and an evaluation.
const alertDelay = time.Minute

// retrospective lists the alerts that tell of a recent span of time, and so outlast their cause on purpose.
// Each has that span, and a query for any new cause within a number of seconds.
var retrospective = map[Alert]struct {
	span     time.Duration
	newCause string
}{
	"OVNDBFrequentFailovers": {time.Hour, "changes(ovndb_failover_term[%ds]) > 0"},
	"OVNDBRaftElections":     {15 * time.Minute, "changes(ovndb_raft_term[%ds]) > 0"},
	"OVNDBFileWasDamaged":    {time.Hour, `time() - ovndb_event_timestamp_seconds{kind="damage"} < %d`},
}

// AlertOracle holds the alerts that fire in a campaign against the faults that it causes.
type AlertOracle struct {
	Prometheus *Prometheus

	faults []fault
}

// fault lasts until the cluster has recovered.
type fault struct {
	began, ended time.Time
	alerts       []Alert
}

func (f fault) explains(alert Alert, at time.Time) bool {
	until := f.ended.Add(alertDelay + retrospective[alert].span)
	return slices.Contains(f.alerts, alert) && !at.Before(f.began) && at.Before(until)
}

// During runs a function that causes a fault and waits for the recovery. Those alerts may fire meanwhile.
func (o *AlertOracle) During(alerts []Alert, causeAndRecover func()) {
	began := time.Now()
	causeAndRecover()
	o.faults = append(o.faults, fault{began, time.Now(), alerts})
}

// Finish waits until no alert is pending or firing, and fails the test if one stays.
// It returns a line for each alert that has fired, by whether a fault explains it.
func (o *AlertOracle) Finish() (explained, unexplained []string) {
	lab := o.Prometheus.lab
	lab.t.Helper()
	o.awaitQuiet()
	fired, err := o.Prometheus.QuerySince(`ALERTS{alertstate="firing"}`, o.Prometheus.Began)
	lab.must(err)
	for _, series := range fired {
		alert := Alert(series.Labels["alertname"])
		first := slices.IndexFunc(series.Samples, func(sample Sample) bool {
			return !slices.ContainsFunc(o.faults, func(f fault) bool { return f.explains(alert, sample.At) })
		})
		line := fmt.Sprintf("%v at %s", series.Labels, series.Samples[max(first, 0)].At.Format(time.TimeOnly))
		if first < 0 {
			explained = append(explained, line)
		} else {
			unexplained = append(unexplained, line)
		}
	}
	return explained, unexplained
}

func (o *AlertOracle) awaitQuiet() {
	p := o.Prometheus
	p.lab.t.Helper()
	// A node that is not scraped would raise nothing.
	p.AwaitResult(fmt.Sprintf("count(ovndb_metrics_timestamp_seconds > %d) == %d", time.Now().Unix(), len(p.lab.Nodes)))
	// In this time the rules see those metrics, and a cause that goes on shows again.
	quiet := 3 * p.interval
	p.lab.sleep(quiet)
	p.lab.Await("every alert to end", func() error {
		rules, err := p.Rules()
		for _, rule := range rules {
			if err == nil {
				err = o.checkEnded(rule, quiet)
			}
		}
		return err
	})
}

func (o *AlertOracle) checkEnded(rule Rule, quiet time.Duration) error {
	if rule.Health != "ok" {
		return fmt.Errorf("%s does not run: %s", rule.Name, rule.Error)
	}
	// One that waits for hours does so for an hourly or a daily job, such as a node's first snapshot.
	awaitsJob := rule.State == "pending" && rule.Seconds > time.Hour.Seconds()
	if rule.State == "inactive" || awaitsJob {
		return nil
	}
	query := rule.Query
	if past, isRetrospective := retrospective[Alert(rule.Name)]; isRetrospective {
		query = fmt.Sprintf(past.newCause, int(quiet.Seconds()))
	}
	causes, err := o.Prometheus.Query(query)
	if err == nil && len(causes) > 0 {
		err = fmt.Errorf("%s is %s: %v", rule.Name, rule.State, causes)
	}
	return err
}
