package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// subject is a CA or a server, with its key.
type subject struct {
	t    *testing.T
	name string
	key  *ecdsa.PrivateKey
}

func newSubject(t *testing.T, name string) subject {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return subject{t, name, key}
}

func (s subject) keyFile() string {
	der, err := x509.MarshalECPrivateKey(s.key)
	require.NoError(s.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// certify returns a certificate that has some days left.
func (s subject) certify(other subject, days int) string {
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: other.name}, BasicConstraintsValid: true, IsCA: s.name == other.name,
		NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(0, 0, days),
	}
	issuer := &x509.Certificate{Subject: pkix.Name{CommonName: s.name}}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, &other.key.PublicKey, s.key)
	require.NoError(s.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestEachFaultOfTheCredentialsNamesItsFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		ca, server, stranger := newSubject(t, "ca"), newSubject(t, "server"), newSubject(t, "stranger")
		sound := map[string]string{"key": server.keyFile(), "cert": ca.certify(server, 400), "ca": ca.certify(ca, 900)}
		for name, text := range sound {
			testenv.WriteFile(t, c.path(name), text)
		}
		c.set("nb_master_protocol=ssl", "ovn_nb_db_privkey="+c.path("key"))
		c.set("ovn_nb_db_cert="+c.path("cert"), "ovn_nb_db_cacert="+c.path("ca"))
		c.serve("--private-key", c.path("key"), "--certificate", c.path("cert"), "--ca-cert", c.path("ca"))
		c.awaitProblems("certificate", none,
			`certificate_expiry_timestamp_seconds{file=".*/cert"} \d+`, `certificate_fault{file=".*/ca"} 0`)

		for _, fault := range []struct{ file, text, pattern string }{
			{"cert", ca.certify(server, 29), `^warning: .*/cert expires on .*\n$`},
			{"cert", ca.certify(server, -1), `^critical: .*/cert expired on .*\n$`},
			{"cert", ca.certify(stranger, 400), `^critical: .*/cert does not fit the key in .*/key\n$`},
			{"cert", "", `^critical: .*/cert holds no certificate\n$`},
			{"cert", "\ufeff" + strings.ReplaceAll(sound["cert"], "\n", "\r\n"), none},
			{"key", sound["cert"], `^critical: .*/key holds no private key\n$`},
			{"ca", ca.certify(ca, -1), `^critical: .*/ca expired on .*\n$`},
			{"ca", ca.certify(ca, -1) + stranger.certify(stranger, 900), `^critical: .*/ca expired on .*\n$`},
			{"ca", ca.certify(ca, -1) + sound["ca"] + stranger.certify(stranger, -1), none},
		} {
			testenv.WriteFile(t, c.path(fault.file), fault.text)
			c.awaitProblems("certificate", fault.pattern)
			testenv.WriteFile(t, c.path(fault.file), sound[fault.file])
		}
		require.NoError(t, os.Remove(c.path("key")))
		c.awaitProblems("certificate", `^critical: .*/key cannot be read: no such file`, `certificate_fault{file=".*/key"} 1`)
	})
}

func TestSSLRowIsJudgedOnceAListenerUsesIt(t *testing.T) {
	inBothModes(t, func(t *testing.T, c *central) {
		ca, server := newSubject(t, "ca"), newSubject(t, "server")
		for name, text := range map[string]string{"key": server.keyFile(), "cert": ca.certify(server, -1), "ca": ca.certify(ca, 900)} {
			testenv.WriteFile(t, c.path(name), text)
		}
		c.serve()

		c.ctl("sb", fmt.Sprintf("set-ssl %[1]s/key %[1]s/cert %[1]s/ca", c.dir))
		c.awaitProblems("certificate", none)

		c.addListener("pssl", "")
		c.awaitProblems("certificate", `^critical: .*/cert expired on`, `certificate_fault{file=".*/cert"} 1`)
	})
}
