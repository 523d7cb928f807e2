package s3

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
	"github.com/ovndb-ocf/ovndb-ocf/internal/sys/testenv"
)

// These tests imitate what the real server of the common suite does not do.

const modified = "Mon, 02 Jan 2006 15:04:05 GMT"

func imitate(t *testing.T, handler http.HandlerFunc) place.Place {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, err := Open(place.Config{
		Kind: place.S3, Bucket: "bucket", Path: "ovn", Endpoint: server.URL, Region: "test", Profile: "default",
		CredentialsFile: testenv.WriteFile(t, t.TempDir()+"/keys", "[default]\naws_access_key_id=a\naws_secret_access_key=b"),
	})
	require.NoError(t, err)
	return p
}

func TestPutCopesWithEachServersAnswer(t *testing.T) {
	const conditional, plain, look = "PUT * data", "PUT  data", "HEAD  "
	for name, test := range map[string]struct {
		answers  []string
		requests []string
		want     string
	}{
		"it would ignore the condition": {[]string{"200 OK"}, []string{look}, fs.ErrExist.Error()},
		"it lacks the condition": {
			[]string{"404 NoSuchKey", "501 NotImplemented", "200 OK"}, []string{look, conditional, plain}, "<nil>",
		},
		"and forbids looking": {[]string{"403 AccessDenied", "501 NotImplemented"}, []string{look, conditional}, "answers 501"},
		"another write is under way": {
			[]string{"404 NoSuchKey", "409 ConditionalRequestConflict", "412 PreconditionFailed"},
			[]string{look, conditional, conditional}, fs.ErrExist.Error(),
		},
		"it is busy for a moment": {
			[]string{"404 NoSuchKey", "503 SlowDown", "200 OK"}, []string{look, conditional, conditional}, "<nil>",
		},
		"it stays broken": {
			[]string{"404 NoSuchKey", "500 Broken"}, []string{look, conditional, conditional, conditional}, "answers 500",
		},
		"a quota is used up": {
			[]string{"404 NoSuchKey", "403 QuotaExceeded"}, []string{look, conditional}, place.ErrFull.Error(),
		},
		"it redirects": {[]string{"307 Redirect"}, []string{look, conditional}, "answers 307"},
	} {
		t.Run(name, func(t *testing.T) {
			var requests []string
			p := imitate(t, func(w http.ResponseWriter, r *http.Request) {
				var status int
				var code string
				_, _ = fmt.Sscan(test.answers[min(len(requests), len(test.answers)-1)], &status, &code)
				body, _ := io.ReadAll(r.Body)
				requests = append(requests, r.Method+" "+r.Header.Get("If-None-Match")+" "+string(body))
				w.Header().Set("Last-Modified", modified)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				if status != http.StatusOK {
					fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
				}
			})

			assert.Contains(t, fmt.Sprint(p.Put(t.Context(), "a", []byte("data"))), test.want)
			assert.Equal(t, test.requests, requests)
		})
	}
}

func TestListingIsNotTrusted(t *testing.T) {
	entries := ""
	for _, key := range []string{"ovn/../x", "ovn//x", "other/x", "x", "ovn/dir/", "ovn/good"} {
		entries += "<Contents><Key>" + key + "</Key></Contents>"
	}
	for want, page := range map[string]string{
		"good":                    entries,
		"empty pages without end": "<IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken>",
		"answer is too large":     strings.Repeat(" ", place.MaxSize),
	} {
		p := imitate(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", page)
		})
		var got []string
		for object, err := range p.List(t.Context(), "") {
			got = append(got, fmt.Sprint(object.Name, err))
		}
		require.Len(t, got, 1)
		assert.Contains(t, got[0], want)
	}
}

func TestBodyIsBoundedAndWholeWhateverLengthIsStated(t *testing.T) {
	p := imitate(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Last-Modified", modified)
		if strings.HasSuffix(r.URL.Path, "cut") {
			w.Header().Set("Content-Length", "5")
		}
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "data")
	})

	data, err := p.Get(t.Context(), "unstated", 4)
	require.NoError(t, err)
	assert.Equal(t, "data", string(data))
	_, err = p.Get(t.Context(), "unstated", 3)
	assert.ErrorIs(t, err, place.ErrTooLarge)
	_, err = p.Get(t.Context(), "cut", 5)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

// Signing a URL sends nothing.
func TestAmazonIsAskedUnderItsDualStackNameOnlyIfThatIsGiven(t *testing.T) {
	for endpoint, want := range map[string]string{
		"s3.amazonaws.com":                     "s3.eu-west-1.amazonaws.com",
		"s3.eu-west-1.amazonaws.com":           "s3.eu-west-1.amazonaws.com",
		"s3.dualstack.eu-west-1.amazonaws.com": "s3.dualstack.eu-west-1.amazonaws.com",
	} {
		b, err := openBucket(place.Config{
			Kind: place.S3, Bucket: "bucket", Endpoint: endpoint, Region: "eu-west-1", Profile: "default",
			CredentialsFile: testenv.WriteFile(t, t.TempDir()+"/keys", "[default]\naws_access_key_id=a\naws_secret_access_key=b"),
		})
		require.NoError(t, err)

		signed, err := b.client.PresignedGetObject(t.Context(), "bucket", "a", time.Minute, nil)

		require.NoError(t, err)
		assert.Equal(t, want, signed.Host)
	}
}

func TestAddAndDeleteOfManyTakeOneRequestEach(t *testing.T) {
	for batchAnswer, want := range map[int][]string{
		http.StatusOK:             {"PUT", "POST"},
		http.StatusNotImplemented: {"PUT", "POST", "DELETE", "DELETE"},
	} {
		var methods []string
		p := imitate(t, func(w http.ResponseWriter, r *http.Request) {
			methods = append(methods, r.Method)
			switch r.Method {
			case http.MethodPost:
				w.WriteHeader(batchAnswer)
				fmt.Fprint(w, "<DeleteResult></DeleteResult>")
			case http.MethodDelete:
				w.WriteHeader(http.StatusNoContent)
			}
		})

		require.NoError(t, p.Add(t.Context(), "a", []byte("data")))
		require.NoError(t, p.Delete(t.Context(), "a", "b"))

		assert.Equal(t, want, methods)
	}
}
