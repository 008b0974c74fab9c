package transport

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"sync"

	"github.com/sinter-sdk/sinter/internal/stream"
	wasi "github.com/sinter-sdk/sinter/internal/wasi_http_types"
	streams "github.com/sinter-sdk/sinter/internal/wasi_io_streams"
)

// A body that is known to be no longer than this is read at once, so that it holds no handles if nobody closes it.
const shortBody = 1 << 20

func receive(request *http.Request, incoming *wasi.IncomingResponse) (*http.Response, error) {
	header, fields := http.Header{}, incoming.Headers()
	defer fields.Drop()
	for _, entry := range fields.Entries() {
		header.Add(entry.F0, string(entry.F1))
	}
	status := int(incoming.Status())
	response := &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          newBody(request, incoming.Consume().Ok()),
		ContentLength: -1,
		Request:       request,
	}
	if length, err := strconv.ParseUint(header.Get("Content-Length"), 10, 63); err == nil {
		response.ContentLength = int64(length)
	} else if status == http.StatusNoContent || status == http.StatusNotModified {
		response.ContentLength = 0
	}
	if response.ContentLength < 0 || response.ContentLength > shortBody {
		return response, nil
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(content))
	return response, nil
}

// body gives a response as it arrives.
type body struct {
	request *http.Request
	*source
}

type source struct {
	lock     sync.Mutex
	incoming *wasi.IncomingBody
	input    *streams.InputStream
	// ended is what a read gives once the handles are dropped.
	ended error
}

func newBody(request *http.Request, incoming *wasi.IncomingBody) *body {
	b := &body{request, &source{incoming: incoming, input: incoming.Stream().Ok()}}
	// Left to themselves, the handles would be dropped in any order.
	runtime.AddCleanup(b, func(s *source) { _ = s.Close() }, b.source)
	return b
}

func (b *body) Read(buffer []byte) (count int, err error) {
	err = stream.Await(&b.lock, func() (bool, error) {
		if b.ended != nil || len(buffer) == 0 {
			return true, b.ended
		}
		var err error
		if count, err = stream.Read(b.input, buffer); err == stream.ErrBroken {
			err = fmt.Errorf("the response broke off: %w%w", io.ErrUnexpectedEOF, Lost(b.request))
		} else if err == nil {
			err = givenUp(b.request)
		}
		if err != nil {
			b.end(err)
		}
		return count > 0, err
	})
	return count, err
}

func (s *source) Close() error {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.end(http.ErrBodyReadAfterClose)
	return nil
}

func (s *source) end(cause error) {
	s.input.Drop()
	s.incoming.Drop()
	s.ended = cause
}
