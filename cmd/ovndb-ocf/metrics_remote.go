//go:build remote

package main

import "github.com/ovndb-ocf/ovndb-ocf/internal/health/exporter"

func init() { serveMetrics = exporter.Serve }
