package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/ovn"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
)

// Endpoint is one database's port and credentials.
type Endpoint struct {
	Port              uint16
	TLS               bool
	Key, Cert, CACert string
}

// ParseIsTLS reads "tcp" or "ssl".
func ParseIsTLS(text string) (bool, error) {
	text = strings.ToLower(text)
	if text != "tcp" && text != "ssl" {
		return false, errors.New("want tcp or ssl")
	}
	return text == "ssl", nil
}

// Protocol returns "tcp" or "ssl".
func (e Endpoint) Protocol() string {
	if e.TLS {
		return "ssl"
	}
	return "tcp"
}

// Remote returns the OVSDB target that connects to host.
func (e Endpoint) Remote(host netip.Addr) string {
	return e.Protocol() + ":" + netip.AddrPortFrom(host, e.Port).String()
}

// Listener returns the OVSDB target that listens on host.
func (e Endpoint) Listener(host netip.Addr) string {
	if host.Is6() {
		return fmt.Sprintf("p%s:%d:[%s]", e.Protocol(), e.Port, host)
	}
	return fmt.Sprintf("p%s:%d:%s", e.Protocol(), e.Port, host)
}

// TLSConfig loads the credentials for either end of a connection, and returns nil for plain TCP.
func (e Endpoint) TLSConfig() (*tls.Config, error) {
	if !e.TLS {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(e.Cert, e.Key)
	if err != nil {
		return nil, err
	}
	authorities, err := os.ReadFile(e.CACert)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate", e.CACert)
	}
	return &tls.Config{
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil },
		Certificates:         []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, CipherSuites: cipherSuites(),
		// OVS trusts whatever its CA has signed, under any name, and deployments rely on that.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, roots) },
	}, nil
}

// cipherSuites adds RSA key exchange to Go's defaults, which still come first.
// OVS on OpenSSL 1.0.2 offers only that and DHE, which Go does not have.
func cipherSuites() []uint16 {
	ids := []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384}
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return ids
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the peer sent no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// Dial connects to the database at a host.
func (e Endpoint) Dial(ctx context.Context, host netip.Addr) (*ovsdb.Conn, error) {
	config, err := e.TLSConfig()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return ovsdb.Dial(ctx, "tcp", netip.AddrPortFrom(host, e.Port).String(), config)
}

// tlsOptions returns a server's options for TLS. It takes from the SSL table whatever the parameters do not give.
func tlsOptions(ctx context.Context, l ovn.Layout, db ovn.DB, e Endpoint, schema *ovsdb.Schema) (options []string) {
	for _, o := range []struct{ option, column, file string }{
		{"private-key", "private_key", e.Key}, {"certificate", "certificate", e.Cert}, {"ca-cert", "ca_cert", e.CACert},
		{"ssl-protocols", "ssl_protocols", ""}, {"ssl-ciphers", "ssl_ciphers", ""}, {"ssl-ciphersuites", "ssl_ciphersuites", ""},
	} {
		if e.TLS && o.file != "" {
			options = append(options, "--"+o.option+"="+o.file)
		} else if schema.HasColumn("SSL", o.column) && (o.column != "ssl_ciphersuites" || l.ServerIsAtLeast(ctx, "3.5.0")) {
			options = append(options, "--"+o.option+"=db:"+db.Name()+",SSL,"+o.column)
		}
	}
	return options
}

// Check says why the credentials would not serve at some time, or returns nil.
func (e Endpoint) Check(now time.Time) error {
	config, err := e.TLSConfig()
	if config != nil && now.After(config.Certificates[0].Leaf.NotAfter) {
		return fmt.Errorf("%s expired on %s", e.Cert, config.Certificates[0].Leaf.NotAfter.Format(time.DateOnly))
	}
	return err
}
