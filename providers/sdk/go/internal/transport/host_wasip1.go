package transport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	_ "unsafe" // for go:linkname

	"github.com/sinter-sdk/sinter/internal/abi"
	"github.com/sinter-sdk/sinter/internal/effects"
	"github.com/sinter-sdk/sinter/internal/stream"
	handler "github.com/sinter-sdk/sinter/internal/wasi_http_outgoing_handler"
	wasi "github.com/sinter-sdk/sinter/internal/wasi_http_types"
)

const largestWrite = 4096

// These are about the connection, which is the host's.
var hostHeaders = []string{
	"Connection", "Content-Length", "Host", "Http2-Settings", "Keep-Alive", "Proxy-Authenticate",
	"Proxy-Authorization", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
}

// Every http.Transport calls this, through _overlay/net/http.
//
//go:linkname hook net/http.sinterRoundTrip
var hook func(*http.Request) (*http.Response, error)

func init() { hook = roundTrip }

func roundTrip(request *http.Request) (*http.Response, error) {
	response, err := exchange(request)
	refused := response != nil && response.StatusCode >= 300 && KindOf(request, response) != effects.Interrupted
	if Lost(request) == effects.Interrupted && !refused && (err == nil || errors.Is(err, effects.Interrupted)) {
		effects.Wrote = true
	}
	return response, err
}

func exchange(request *http.Request) (*http.Response, error) {
	var content []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if content, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	outgoing, err := prepare(request, len(content))
	if err != nil {
		return nil, err
	}
	body := outgoing.Body().Ok()
	defer body.Drop()
	sent := handler.Handle(outgoing, abi.None[*wasi.RequestOptions]())
	if sent.Tag() == abi.ResultErr {
		return nil, failure(request, sent.Err())
	}
	defer sent.Ok().Drop()
	if Lost(request) == effects.Interrupted {
		effects.Writing++
		defer func() { effects.Writing-- }()
	}
	write(body, content)
	err = stream.Await(new(sync.Mutex), func() (bool, error) {
		if stream.Ready(sent.Ok().Subscribe()) {
			return true, nil
		}
		return false, givenUp(request)
	})
	if err != nil {
		return nil, err
	}
	outcome := sent.Ok().Get().Some().Ok()
	if outcome.Tag() == abi.ResultErr {
		return nil, failure(request, outcome.Err())
	}
	defer outcome.Ok().Drop()
	return receive(request, outcome.Ok())
}

func prepare(request *http.Request, length int) (*wasi.OutgoingRequest, error) {
	var entries []abi.Tuple2[string, []byte]
	add := func(name, value string) {
		entries = append(entries, abi.Tuple2[string, []byte]{F0: name, F1: []byte(value)})
	}
	for name, values := range request.Header {
		for _, value := range values {
			if !slices.Contains(hostHeaders, http.CanonicalHeaderKey(name)) {
				add(name, value)
			}
		}
	}
	if request.Header.Get("Accept-Encoding") == "" {
		add("Accept-Encoding", "identity")
	}
	if length > 0 {
		add("Content-Length", strconv.Itoa(length))
	}
	fields := wasi.FieldsFromList(entries)
	if fields.Tag() == abi.ResultErr {
		return nil, errors.New("a header is not valid")
	}
	schemes := map[string]wasi.Scheme{"http": wasi.MakeSchemeHttp(), "https": wasi.MakeSchemeHttps()}
	scheme, known := schemes[request.URL.Scheme]
	outgoing := wasi.MakeOutgoingRequest(fields.Ok())
	if !known ||
		outgoing.SetScheme(abi.Some(scheme)).Tag() == abi.ResultErr ||
		outgoing.SetMethod(wasi.MakeMethodOther(cmp.Or(request.Method, "GET"))).Tag() == abi.ResultErr ||
		outgoing.SetAuthority(abi.Some(request.URL.Host)).Tag() == abi.ResultErr ||
		outgoing.SetPathWithQuery(abi.Some(request.URL.RequestURI())).Tag() == abi.ResultErr {
		outgoing.Drop()
		return nil, errors.New("the method or the URL is not valid")
	}
	return outgoing, nil
}

// write gives up if the other side stops listening. The response then says why.
func write(body *wasi.OutgoingBody, content []byte) {
	output := body.Write().Ok()
	for chunk := range slices.Chunk(content, largestWrite) {
		if output.BlockingWriteAndFlush(chunk).Tag() == abi.ResultErr {
			break
		}
	}
	output.Drop()
	wasi.OutgoingBodyFinish(body, abi.None[*wasi.Fields]())
}

func failure(request *http.Request, code wasi.ErrorCode) error {
	switch tag := code.Tag(); {
	case tag == wasi.ErrorCodeHttpRequestDenied || tag == wasi.ErrorCodeDestinationIpProhibited:
		return fmt.Errorf("the request was denied%w", effects.Refusal{})
	case tag == wasi.ErrorCodeTlsCertificateError:
		return fmt.Errorf("the server's certificate is not trusted%w", effects.Refusal{})
	case tag == wasi.ErrorCodeConfigurationError:
		return fmt.Errorf("the grant cannot be used%w", effects.Refusal{})
	case tag <= wasi.ErrorCodeConnectionRefused || tag == wasi.ErrorCodeConnectionTimeout ||
		tag == wasi.ErrorCodeTlsProtocolError || tag == wasi.ErrorCodeTlsAlertReceived:
		return fmt.Errorf("cannot connect%w", effects.Transient)
	}
	return fmt.Errorf("no answer (wasi:http error %d)%w", code.Tag(), Lost(request))
}

// givenUp gives an error once the request's context has ended.
func givenUp(request *http.Request) error {
	if err := request.Context().Err(); err != nil {
		return abandoned{err, Lost(request)}
	}
	return nil
}

// abandoned is a context's error for a request that was sent.
type abandoned struct {
	error
	kind effects.Kind
}

func (a abandoned) Unwrap() []error { return []error{a.error, a.kind} }
func (a abandoned) Timeout() bool   { return os.IsTimeout(a.error) }
