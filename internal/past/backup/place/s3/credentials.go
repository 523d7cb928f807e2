package s3

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// keyProvider finds the keys in the environment or a file, and asks no server for
// them. The library's own reader of that file runs programs without a deadline,
// and quotes a bad line, secret and all.
type keyProvider struct{ config place.Config }

// IsExpired has the keys read for each request, so that new ones need no restart.
func (keyProvider) IsExpired() bool { return true }

func (k keyProvider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

// Retrieve puts a file or profile in the settings before the environment.
func (k keyProvider) Retrieve() (credentials.Value, error) {
	if k.config.CredentialsFile == "" && k.config.Profile == "" {
		for _, variables := range []credentials.Provider{&credentials.EnvAWS{}, &credentials.EnvMinio{}} {
			if keys, err := variables.RetrieveWithCredContext(nil); err == nil && !keys.SignerType.IsAnonymous() {
				return keys, nil
			}
		}
	}
	return readProfile(
		cmp.Or(k.config.CredentialsFile, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), place.InHome(".aws/credentials")),
		cmp.Or(k.config.Profile, os.Getenv("AWS_PROFILE"), "default"))
}

func readProfile(file, profile string) (none credentials.Value, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		// Wrapped, a missing file would pass for a missing object.
		return none, errors.New("no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or provide a file: " + err.Error())
	}
	profiles, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, text)
	if err != nil {
		return none, fmt.Errorf("%s is not a credentials file with lines of [PROFILE] and NAME = VALUE", file)
	}
	section := profiles.Section(profile)
	keys := credentials.Value{
		AccessKeyID:     section.Key("aws_access_key_id").Value(),
		SecretAccessKey: section.Key("aws_secret_access_key").Value(),
		SessionToken:    section.Key("aws_session_token").Value(),
		SignerType:      credentials.SignatureV4,
	}
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return none, fmt.Errorf("%s lacks aws_access_key_id or aws_secret_access_key under [%s]", file, profile)
	}
	return keys, nil
}
