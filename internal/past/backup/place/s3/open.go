package s3

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// Open returns the place. It checks the settings, and sends no request yet.
func Open(config place.Config) (place.Place, error) {
	b, err := openBucket(config)
	if err != nil {
		return nil, err
	}
	return place.Checked(b), nil
}

func openBucket(config place.Config) (*bucket, error) {
	if err := s3utils.CheckValidBucketName(config.Bucket); err != nil {
		return nil, err
	}
	address := cmp.Or(config.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com")
	endpoint, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	keys := keyProvider{config}
	if _, err := keys.Retrieve(); err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if file := cmp.Or(config.CAFile, os.Getenv("AWS_CA_BUNDLE")); file != "" {
		transport.TLSClientConfig, err = trustOnly(file)
		if err != nil {
			return nil, err
		}
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.New(keys),
		Secure:       secure,
		Transport:    boundedBodies{transport},
		Region:       cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		BucketLookup: minio.BucketLookupPath,
		MaxRetries:   attempts,
	})
	if err != nil {
		return nil, err
	}
	// The library would take Amazon's dual-stack name, which a firewall or a private endpoint may not know.
	client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	prefix := strings.TrimPrefix(strings.Trim(config.Path, "/")+"/", "/")
	return &bucket{config: config, prefix: prefix, client: client, transport: transport}, nil
}

// parseEndpoint does not repeat the text, which may hold a secret.
func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	isServer := err == nil && u.Host != "" && !strings.ContainsAny(text, "@?#") && strings.Trim(u.Path, "/") == ""
	if !isServer || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the S3 endpoint must be https://HOST:PORT or http://HOST:PORT, with no credentials and no path")
	}
	return u, nil
}

func trustOnly(file string) (*tls.Config, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, errors.New("cannot read the CA file: " + err.Error())
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", file)
	}
	return &tls.Config{RootCAs: authorities}, nil
}
