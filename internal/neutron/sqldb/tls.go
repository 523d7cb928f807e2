package sqldb

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// flag reads a boolean as SQLAlchemy does.
func (o options) flag(name string, otherwise bool) bool {
	if o[name] == "" {
		return otherwise
	}
	return !slices.Contains([]string{"false", "no", "off", "n", "f", "0", "none"}, strings.ToLower(o[name]))
}

// tlsConfig checks what PyMySQL checks: with an authority, the certificate and its name, and otherwise nothing unless it is told to.
func (c config) tlsConfig(o options, host string) (*tls.Config, error) {
	hasAuthority := o["ssl_ca"] != "" || o["ssl_capath"] != ""
	checksChain := o.flag("ssl_verify_cert", hasAuthority) || o.flag("ssl_verify_identity", false)
	checksName := o.flag("ssl_verify_identity", o.flag("ssl_check_hostname", hasAuthority))
	isAsked := hasAuthority || checksChain || o["ssl_cert"] != "" || o["ssl_cipher"] != "" || o["ssl_check_hostname"] != ""
	if !isAsked || o.flag("ssl_disabled", false) {
		return nil, nil
	}
	settings := &tls.Config{ServerName: host, InsecureSkipVerify: !checksChain || !checksName}
	if hasAuthority {
		roots, err := c.authorities(o)
		if err != nil {
			return nil, err
		}
		settings.RootCAs = roots
	}
	if checksChain && !checksName {
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, settings.RootCAs) }
	}
	if o["ssl_cert"] != "" {
		own, err := tls.LoadX509KeyPair(c.onHost(o["ssl_cert"]), c.onHost(cmp.Or(o["ssl_key"], o["ssl_cert"])))
		if err != nil {
			return nil, fmt.Errorf("ssl_cert and ssl_key: %w", err)
		}
		settings.Certificates = []tls.Certificate{own}
	}
	return settings, nil
}

func (c config) authorities(o options) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if o["ssl_ca"] != "" {
		text, err := readFile(c.onHost(o["ssl_ca"]))
		if err != nil {
			return nil, fmt.Errorf("ssl_ca: %w", err)
		}
		roots.AppendCertsFromPEM(text)
	}
	if o["ssl_capath"] != "" {
		dir := c.onHost(o["ssl_capath"])
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("ssl_capath: %w", err)
		}
		for _, entry := range entries {
			text, _ := readFile(filepath.Join(dir, entry.Name())) // the directory may hold other things too
			roots.AppendCertsFromPEM(text)
		}
	}
	if roots.Equal(x509.NewCertPool()) {
		return nil, errors.New("the connection's ssl_ca or ssl_capath has no certificate in PEM")
	}
	return roots, nil
}

func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	chain := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		chain.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(chain)
	return err
}
