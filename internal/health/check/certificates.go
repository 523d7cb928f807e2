package check

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ovndb-ocf/ovndb-ocf/internal/health/status"
	"github.com/ovndb-ocf/ovndb-ocf/internal/ovsdb"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/age"
)

// certificates judges the files that each server's TLS depends on.
type certificates struct{}

const (
	expiryWarning = 30 * age.Day
	// longestPEM is far above any bundle of CAs.
	longestPEM = 8 << 20
)

var (
	certificateExpiry = metric("certificate_expiry_timestamp_seconds", "When the certificate or CA in a file expires.", "file")
	certificateFault  = metric("certificate_fault", "Whether a file for TLS has expired, cannot be read, or does not fit its key.", "file")
)

func (certificates) Describe() Description {
	alerts := []string{"OVNDBCertificateFault", "OVNDBCertificateExpiring"}
	return Description{"certificate", alerts, []status.Metric{certificateExpiry, certificateFault}}
}

// pemFile is one of a server's three files.
type pemFile struct {
	// name is the server's path for it.
	name string
	text []byte
	// fault says why it would not serve. It has none, and no text, if this process cannot tell.
	fault    error
	validity *x509.Certificate
}

func (c certificates) Run(ctx context.Context, n *Node, r *Report) {
	files := map[string]*pemFile{}
	for _, server := range n.Servers {
		key, certificate, authority := c.filesOf(ctx, server)
		judgeCredentials(key, certificate, authority)
		for _, file := range []*pemFile{key, certificate, authority} {
			if known := files[file.name]; known == nil || known.fault == nil && (file.fault != nil || known.validity == nil) {
				files[file.name] = file
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if file := files[name]; file.fault != nil || file.validity != nil {
			c.report(n, r, file)
		}
	}
}

func (certificates) report(n *Node, r *Report, file *pemFile) {
	advice := Advice{"openssl x509 -noout -subject -dates -in " + status.Word(file.name), n.Node}
	hasFault := true
	switch valid := file.validity; {
	case valid != nil && n.Now.After(valid.NotAfter):
		r.Problem(status.Critical, advice, "on %s, the certificate in %s expired on %s, so no client can connect anew; renew it",
			n.Node, file.name, valid.NotAfter.Format(time.DateOnly))
	case file.fault != nil:
		r.Problem(status.Critical, Advice{}, "on %s, TLS would fail at the latest after a restart: %s %v", n.Node, file.name, file.fault)
	case n.Now.Before(valid.NotBefore):
		r.Problem(status.Critical, advice, "on %s, the certificate in %s is not valid before %s; check the clock",
			n.Node, file.name, valid.NotBefore.Local().Format(time.RFC3339))
	case valid.NotAfter.Sub(n.Now) < expiryWarning:
		hasFault = false
		r.Problem(status.Warning, advice, "on %s, the certificate in %s expires on %s; renew it before then",
			n.Node, file.name, valid.NotAfter.Format(time.DateOnly))
	default:
		hasFault = false
	}
	r.Flag(certificateFault, hasFault, file.name)
	if file.validity != nil {
		r.Sample(certificateExpiry, file.validity.NotAfter.Unix(), file.name)
	}
}

// filesOf goes by the server's command line, then by the configuration, and last by the SSL row.
func (certificates) filesOf(ctx context.Context, s Server) (key, certificate, authority *pemFile) {
	row := sslRowOf(ctx, s)
	read := func(option, configured, column string) *pemFile {
		name := cmp.Or(s.process.Option(option), configured)
		if name == "" || strings.HasPrefix(name, "db:") {
			name = row[column].Text()
		}
		if name == "" || name == "none" {
			return new(pemFile)
		}
		file := readPEM(name, s.process.Reach(name))
		// A server in a container beside this one has files of its own, and a link in a container may lead out of it.
		isOutOfReach := s.runs() && (!s.process.IsAlive() || s.process.Reach(name) != name && isLink(s.process.Reach(name)))
		if errors.Is(file.fault, fs.ErrNotExist) && isOutOfReach {
			file.fault = nil
		}
		return file
	}
	e := s.Credentials
	return read("--private-key", e.Key, "private_key"), read("--certificate", e.Cert, "certificate"), read("--ca-cert", e.CACert, "ca_cert")
}

// sslRowOf returns none for a server that speaks no TLS, since that leaves the row unused.
func sslRowOf(ctx context.Context, s Server) map[string]ovsdb.Datum {
	rows, _ := s.rows(ctx, "SSL", "private_key", "certificate", "ca_cert")
	if len(rows) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	remotes, _ := s.Listeners(ctx) // a server that does not answer is not known to speak it
	membership, _ := s.Control(ctx, "cluster/status", s.DB.Name())
	connections, _ := s.rows(ctx, "Connection", "target")
	for _, row := range connections {
		remotes = append(remotes, row["target"].Text())
	}
	if !strings.Contains(strings.Join(append(remotes, membership), " "), "ssl:") {
		return nil
	}
	return rows[0]
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func readPEM(name, path string) *pemFile {
	file := &pemFile{name: name}
	opened, _, err := ovsdb.Open(path)
	if err == nil {
		defer opened.Close()
		file.text, err = io.ReadAll(io.LimitReader(opened, longestPEM))
		// OpenSSL passes over a byte order mark.
		file.text = bytes.TrimPrefix(file.text, []byte("\ufeff"))
	}
	if cause, isOfPath := errors.AsType[*fs.PathError](err); isOfPath {
		err = cause.Err
	}
	if err != nil {
		file.text, file.fault = nil, fmt.Errorf("cannot be read: %w", err)
	}
	return file
}

// certificates passes over those that Go cannot parse, and OpenSSL may.
func (f *pemFile) certificates() (all []*x509.Certificate) {
	hasBlock := false
	for block, rest := pem.Decode(f.text); block != nil; block, rest = pem.Decode(rest) {
		hasBlock = hasBlock || strings.HasSuffix(block.Type, "CERTIFICATE")
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	if f.text != nil && !hasBlock {
		f.fault = errors.New("holds no certificate")
	}
	return all
}

// judgeCredentials gives each file the certificate that limits it. A bundle may keep an old CA beside its successor,
// so only the chain from the server's own certificate counts, through the issuers that last longest.
func judgeCredentials(key, certificate, authority *pemFile) {
	chain, authorities := certificate.certificates(), authority.certificates()
	if len(chain) > 0 {
		certificate.validity = chain[0]
		_, err := tls.X509KeyPair(certificate.text, key.text)
		if key.text != nil && !bytes.Contains(key.text, []byte("PRIVATE KEY-----")) {
			key.fault = errors.New("holds no private key")
		} else if err != nil && strings.Contains(err.Error(), "does not match") {
			certificate.fault = fmt.Errorf("does not fit the key in %s", key.name)
		}
	}
	for last, steps := certificate.validity, len(chain)+len(authorities); last != nil && steps > 0; steps-- {
		issuer, holder := issuerOf(last, authorities), authority
		if issuer == nil {
			issuer, holder = issuerOf(last, chain), certificate
		}
		if issuer != nil && (holder.validity == nil || issuer.NotAfter.Before(holder.validity.NotAfter)) {
			holder.validity = issuer
		}
		last = issuer
	}
	if authority.validity == nil {
		authority.validity = longestLasting(authorities) // the clients have a CA of their own
	}
}

func issuerOf(certificate *x509.Certificate, candidates []*x509.Certificate) *x509.Certificate {
	isOther := func(candidate *x509.Certificate) bool {
		return !bytes.Equal(candidate.RawSubject, certificate.RawIssuer)
	}
	return longestLasting(slices.DeleteFunc(slices.Clone(candidates), isOther))
}

func longestLasting(all []*x509.Certificate) *x509.Certificate {
	if len(all) == 0 {
		return nil
	}
	return slices.MaxFunc(all, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}
