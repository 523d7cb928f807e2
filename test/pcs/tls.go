package pcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"sync"
	"time"
)

// Where a node has its credentials, as TripleO places them.
const (
	keyPath  = "/etc/pki/tls/private/ovn_dbs.key"
	certPath = "/etc/pki/tls/certs/ovn_dbs.crt"
	caPath   = "/etc/ipa/ca.crt"
)

// credentials holds PEM files. The certificate names no address, as OVS needs none.
type credentials struct{ ca, cert, key []byte }

var newCredentials = sync.OnceValues(func() (credentials, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return credentials{}, err
	}
	describe := func(serial int64, name string) *x509.Certificate {
		return &x509.Certificate{
			SerialNumber: big.NewInt(serial), Subject: pkix.Name{CommonName: name}, BasicConstraintsValid: true, IsCA: serial == 1,
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		}
	}
	authority := describe(1, "lab CA")
	ca, err := x509.CreateCertificate(rand.Reader, authority, authority, &key.PublicKey, key)
	if err != nil {
		return credentials{}, err
	}
	cert, err := x509.CreateCertificate(rand.Reader, describe(2, "ovn_dbs"), authority, &key.PublicKey, key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	private := encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
	return credentials{encode("CERTIFICATE", ca), encode("CERTIFICATE", cert), private}, err
})

// TLSFlags are the flags that give ovndb-ocf a node's credentials.
const TLSFlags = "--private-key " + keyPath + " --certificate " + certPath + " --ca-cert " + caPath

func (n *Node) installCredentials() {
	files, err := newCredentials()
	n.lab.must(err)
	n.WriteFile(keyPath, files.key, 0o600)
	n.WriteFile(certPath, files.cert, 0o644)
	n.WriteFile(caPath, files.ca, 0o644)
}

// clientTLS returns what a client of the lab needs, which is nil without TLS.
func (l *Lab) clientTLS() (*tls.Config, error) {
	if !l.TLS {
		return nil, nil
	}
	files, err := newCredentials()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(files.cert, files.key)
	return &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}, err
}
