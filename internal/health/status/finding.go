package status

// Finding is what one of package check's checks has found.
type Finding struct {
	Problems []Problem
	Gauges   []Gauge
}

// Metric describes a gauge. Its name lacks the prefix that all share.
type Metric struct {
	Name, Help string
	Labels     []string
}

// Gauge is a metric with its samples.
type Gauge struct {
	Metric
	Samples []Sample
}

// Sample has a value for each of its metric's labels.
type Sample struct {
	Value  int64
	Labels []string
}

func (e Evidence) found() (problems []Problem) {
	for _, finding := range e.Findings {
		problems = append(problems, finding.Problems...)
	}
	return problems
}

func (s Status) foundMetrics(e *exposition) {
	for _, finding := range s.evidence.Findings {
		for _, gauge := range finding.Gauges {
			add := e.gauge(gauge.Name, gauge.Help, gauge.Labels...)
			for _, sample := range gauge.Samples {
				add(sample.Value, sample.Labels...)
			}
		}
	}
}
