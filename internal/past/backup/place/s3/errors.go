package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// status returns the HTTP status of a refusal, or 0 if there was no answer.
func status(err error) int { return minio.ToErrorResponse(err).StatusCode }

// explain puts an error in an operator's words.
func explain(err error) error {
	if refusal, is := errors.AsType[minio.ErrorResponse](err); is {
		return explainRefusal(refusal)
	}
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return fmt.Errorf("the server's certificate is not trusted; check the CA file and the endpoint's name: %w", untrusted.Err)
	}
	if network, is := errors.AsType[*net.OpError](err); is {
		return fmt.Errorf("cannot reach the server: %w", network)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("the server does not speak TLS; its endpoint begins with http://")
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		return errors.New("the server's answer is too large")
	}
	return err
}

func explainRefusal(refusal minio.ErrorResponse) error {
	switch refusal.Code {
	case "NoSuchKey":
		return fs.ErrNotExist
	case "PreconditionFailed":
		return fs.ErrExist
	case "NoSuchBucket":
		return errors.New("there is no such bucket; create it, or check the endpoint")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken":
		return fmt.Errorf("the credentials are wrong or have expired (%s)", refusal.Code)
	case "AccessDenied":
		return fmt.Errorf("%w by the policy of the bucket or the user", fs.ErrPermission)
	case "RequestTimeTooSkewed":
		return errors.New("this host's clock is too far from the server's")
	case "AuthorizationHeaderMalformed", "InvalidRegion", "PermanentRedirect":
		return fmt.Errorf("the region is wrong: the server says %.200q", refusal.Error())
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded":
		return place.ErrFull
	}
	if refusal.StatusCode == http.StatusInsufficientStorage {
		return place.ErrFull
	}
	return fmt.Errorf("the server answers %d: %.200q", refusal.StatusCode, refusal.Error())
}
