package placetest

import (
	"fmt"
	"os"
	"os/user"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// The server has a key of each type, as a real one does, and a certificate.
const sshdConfig = `ListenAddress %[1]s
HostKey %[2]s/host_ed25519
HostKey %[2]s/host_ecdsa
HostKey %[2]s/host_rsa
HostCertificate %[2]s/host_ed25519-cert.pub
AuthorizedKeysFile %[2]s/user.pub
AuthenticationMethods publickey
PermitRootLogin prohibit-password
StrictModes no
PidFile none
DisableForwarding yes
Subsystem sftp internal-sftp
ForceCommand internal-sftp
`

func (s *Server) prepareSFTP() {
	testenv.Need(s.t, "sshd", "ssh-keygen")
	host := s.address.Addr().String()
	kinds := map[string]string{"user": "ed25519", "host_authority": "ed25519", "host_ed25519": "ed25519", "host_ecdsa": "ecdsa"}
	for name, kind := range kinds {
		testenv.Run(s.t, "ssh-keygen", "-N", "", "-t", kind, "-f", s.file(name))
	}
	testenv.Run(s.t, "ssh-keygen", "-N", "", "-t", "rsa", "-b", "1024", "-f", s.file("host_rsa")) // a longer one takes seconds
	testenv.Run(s.t, "ssh-keygen", "-s", s.file("host_authority"), "-h", "-I", "test", "-n", host, s.file("host_ed25519.pub"))
	if os.Geteuid() == 0 {
		// sshd needs it, and only its service would create it.
		require.NoError(s.t, s.prefixed("mkdir", "-p", "/run/sshd").Run())
	}
	current, err := user.Current()
	require.NoError(s.t, err)
	sshd, _ := process.Find("sshd")
	s.command = []string{sshd, "-D", "-e", "-f", s.write("sshd_config", fmt.Sprintf(sshdConfig, s.address, s.private))}
	s.Config = place.Config{
		Kind: place.SFTP, User: current.Username, Host: host, Port: s.address.Port(), Path: s.Objects,
		KeyFile: s.file("user"), KnownHostsFile: s.write("known_hosts", s.KnownHostsLine("ed25519")),
	}
}

// KnownHostsLine returns the SSH server's key of a type: ed25519, ecdsa, rsa or authority.
func (s *Server) KnownHostsLine(kind string) string {
	line := fmt.Sprintf("[%s]:%d %s", s.address.Addr(), s.address.Port(), testenv.ReadFile(s.t, s.file("host_"+kind+".pub")))
	if kind == "authority" {
		return "@cert-authority " + line
	}
	return line
}
