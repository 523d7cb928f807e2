package anyplace

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place/placetest"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

func TestWrongS3SettingsAreNamedWithoutTheirSecrets(t *testing.T) {
	server := placetest.Start(t, place.S3, placetest.Options{})
	t.Setenv("AWS_CA_BUNDLE", "")
	file := func(text string) string { return testenv.WriteFile(t, t.TempDir()+"/file", text) }
	const keys = "[default]\naws_access_key_id=%s\naws_secret_access_key=hunter2"

	for want, change := range map[string]func(*place.Config){
		"wrong or have expired (Signature": func(c *place.Config) { c.CredentialsFile = file(fmt.Sprintf(keys, "owner")) },
		"wrong or have expired (Invalid":   func(c *place.Config) { c.CredentialsFile = file(fmt.Sprintf(keys, "nobody")) },
		"is not a credentials file":        func(c *place.Config) { c.CredentialsFile = file("hunter2") },
		"no S3 credentials":                func(c *place.Config) { c.CredentialsFile += ".missing" },
		"under [other]":                    func(c *place.Config) { c.Profile = "other" },
		"permission denied by the policy":  func(c *place.Config) { c.Profile = placetest.LimitedProfile },
		"no such bucket":                   func(c *place.Config) { c.Bucket = "other" },
		"the region is wrong":              func(c *place.Config) { c.Region = "other" },
		"certificate is not trusted":       func(c *place.Config) { c.CAFile = "" },
		"cannot read the CA file":          func(c *place.Config) { c.CAFile += ".missing" },
		"holds no PEM certificate":         func(c *place.Config) { c.CAFile = file("hunter2") },
		"with no credentials":              func(c *place.Config) { c.Endpoint = strings.Replace(c.Endpoint, "//", "//me:hunter2@", 1) },
	} {
		config := server.Config
		change(&config)
		err := failure(t, config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestS3SettingsComeFromTheUsualVariables(t *testing.T) {
	full := placetest.Start(t, place.S3, placetest.Options{}).Config
	keys, err := credentials.NewFileAWSCredentials(full.CredentialsFile, "default").GetWithContext(nil)
	require.NoError(t, err)
	for _, name := range strings.Fields(`AWS_ACCESS_KEY_ID AWS_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION
		AWS_SHARED_CREDENTIALS_FILE MINIO_ROOT_USER MINIO_ACCESS_KEY`) {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ENDPOINT_URL_S3", full.Endpoint)
	t.Setenv("AWS_CA_BUNDLE", full.CAFile)
	bare := place.Config{Kind: place.S3, Bucket: full.Bucket}
	assert.ErrorContains(t, failure(t, bare), "no S3 credentials")

	for name, variables := range map[string]map[string]string{
		"aws":   {"AWS_ACCESS_KEY_ID": keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY": keys.SecretAccessKey},
		"minio": {"MINIO_ACCESS_KEY": keys.AccessKeyID, "MINIO_SECRET_KEY": keys.SecretAccessKey},
		"file":  {"AWS_SHARED_CREDENTIALS_FILE": full.CredentialsFile},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range variables {
				t.Setenv(variable, value)
			}
			assert.NoError(t, open(t, bare).Put(t.Context(), name, nil))
		})
	}
}

func TestWriterNeedsNoRightButToPut(t *testing.T) {
	config := placetest.Start(t, place.S3, placetest.Options{PlainHTTP: true}).Config
	keys := credentials.NewFileAWSCredentials(config.CredentialsFile, "default")
	owner, err := minio.New(strings.TrimPrefix(config.Endpoint, "http://"), &minio.Options{Creds: keys})
	require.NoError(t, err)
	require.NoError(t, owner.SetBucketPolicy(t.Context(), config.Bucket,
		`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "limited", `+
			`"Action": "s3:PutObject", "Resource": "arn:aws:s3:::backups/ovn/*"}]}`))
	reader := open(t, config)
	config.Profile = placetest.LimitedProfile
	writer := open(t, config)

	put(t, writer, "a")

	assert.ErrorIs(t, writer.Put(t.Context(), "a", nil), fs.ErrExist)
	assert.ErrorIs(t, writer.Delete(t.Context(), "a"), fs.ErrPermission)
	assert.ErrorIs(t, listError(t.Context(), writer, ""), fs.ErrPermission)
	assert.Equal(t, "a", string(get(t, reader, "a")))
}
