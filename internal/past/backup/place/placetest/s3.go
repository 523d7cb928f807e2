package placetest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/process"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// LimitedProfile is a second user in the S3 server's credentials file, whose
// access key is that name too. It has only the rights that a bucket policy gives it.
const LimitedProfile = "limited"

const (
	bucket = "backups"

	credentialsFile = `[default]
aws_access_key_id = owner
aws_secret_access_key = %s

[limited]
aws_access_key_id = limited
aws_secret_access_key = %s
`
	usersFile = `{"accessAccounts": {"limited": {"access": "limited", "secret": %q, "role": "user"}}}`
)

// prepareS3 uses Versity's gateway, to which a directory is a bucket.
func (s *Server) prepareS3() {
	program := findS3Server()
	testenv.Need(s.t, program, "openssl")
	s.Objects = filepath.Join(s.options.Dir, bucket, "ovn")
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.Objects), 0o700))
	// Metadata goes beside the keys, since not every file system has extended attributes.
	require.NoError(s.t, os.Mkdir(s.file("metadata"), 0o700))
	ownerSecret, limitedSecret := rand.Text(), rand.Text()
	s.write("users.json", fmt.Sprintf(usersFile, limitedSecret))
	s.Config = place.Config{
		Kind: place.S3, Bucket: bucket, Path: "ovn", Endpoint: "http://" + s.address.String(), Region: "us-east-1",
		CredentialsFile: s.write("credentials", fmt.Sprintf(credentialsFile, ownerSecret, limitedSecret)), Profile: "default",
	}
	s.command = []string{
		program, "--port", s.address.String(), "--access", "owner", "--secret", ownerSecret,
		"--iam-dir", s.private, "--keep-alive", "--quiet",
	}
	if !s.options.PlainHTTP {
		s.Config.Endpoint, s.Config.CAFile = "https://"+s.address.String(), s.file("certificate")
		altName := "subjectAltName=IP:" + s.address.Addr().String()
		testenv.Run(s.t, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext", altName,
			"-keyout", s.file("key"), "-out", s.Config.CAFile)
		s.command = append(s.command, "--cert", s.Config.CAFile, "--key", s.file("key"))
	}
	s.command = append(s.command, "posix", "--sidecar", s.file("metadata"), s.options.Dir)
}

// findS3Server looks where "make setup" puts it, and then in PATH.
func findS3Server() string {
	dirs, _ := filepath.Glob(filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), ".tools/*")) // the pattern is valid
	program, _ := process.Find("versitygw", dirs...)
	return program
}

// goMod is asked for before a test can change the directory.
var goMod, _ = exec.Command("go", "env", "GOMOD").Output()
