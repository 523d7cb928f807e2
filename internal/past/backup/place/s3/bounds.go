package s3

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/ovndb-ocf/ovndb-ocf/internal/past/backup/place"
)

// A real server sends a few empty pages where many objects were deleted.
const maxEmptyPages = 1000

// boundEmptyPages ends the context once that many requests are answered without
// the counter being reset. The library would follow empty pages for ever.
func boundEmptyPages(ctx context.Context) (_ context.Context, pages *atomic.Int32, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	pages = new(atomic.Int32)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() {
		if pages.Add(1) > maxEmptyPages {
			cancel(errors.New("the server sends empty pages without end"))
		}
	}}), pages, func() { cancel(nil) }
}

// boundedBodies limits every answer, since the library decodes a page of any size.
type boundedBodies struct{ http.RoundTripper }

func (b boundedBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, place.MaxSize)
	}
	return response, err
}
