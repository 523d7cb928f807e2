package main

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ovndb-ocf/ovndb-ocf/internal/node"
)

// serveMetrics is set in the remote program alone.
var serveMetrics func(context.Context, net.Listener, func(context.Context) (string, error)) error

func listenForScrapes(c *cli.Context, w world) error {
	if c.IsSet("output") || c.Bool("watch") {
		return usageError("--listen goes with neither --output nor --watch")
	}
	network, address, err := parseListenAddress(c.String("listen"))
	if err != nil {
		return err
	}
	if err := execRemote("metrics --listen needs"); err != nil {
		return err
	}
	// A --resource that does not exist is refused now, and not at each scrape.
	if _, err := w.findHost(c, node.FindOrAssume); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(c.Context, network, address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	w.printf("Serving http://%v/metrics\n", listener.Addr())
	return serveMetrics(c.Context, listener, func(ctx context.Context) (string, error) {
		h, err := node.FindOrAssume(ctx, w.system(), c.String("resource"))
		if err != nil {
			return "", err
		}
		return metricsOf(ctx, h)
	})
}

// parseListenAddress keeps an address to its own family. Go would take 0.0.0.0 for every IPv6 address too.
func parseListenAddress(text string) (network, address string, err error) {
	const forms = "give HOST:PORT, such as 192.0.2.1:9641 or [2001:db8::1]:9641, or :9641 for every address"
	address = strings.TrimSpace(text)
	host, port, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(address, `/ "'`) {
		return "", "", usageError("--listen %q is no address; %s", text, forms)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", "", usageError("--listen %q has no port from 0 to 65535; %s", text, forms)
	}
	switch ip := net.ParseIP(host); {
	case ip.To4() != nil:
		return "tcp4", address, nil
	case ip != nil:
		return "tcp6", address, nil
	case host != "" && strings.Trim(host, "0123456789.") == "":
		return "", "", usageError("--listen %q: %s is no IP address", text, host)
	}
	return "tcp", address, nil
}
