package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"sinter"
	"sinter/internal/abi"
	"sinter/internal/effects"
	handler "sinter/internal/wasi_http_outgoing_handler"
	wasi "sinter/internal/wasi_http_types"
	streams "sinter/internal/wasi_io_streams"
)

const (
	largestWrite = 4096
	largestRead  = 64 << 10
)

// transport sends requests through wasi:http.
type transport struct{}

func (transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := exchange(request)
	refused := response != nil && response.StatusCode >= 300 && kindOf(request, response) != sinter.Interrupted
	if lost(request) == sinter.Interrupted && !refused && (err == nil || errors.Is(err, sinter.Interrupted)) {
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
	write(body, content)
	ready := sent.Ok().Subscribe()
	ready.Block()
	ready.Drop()
	outcome := sent.Ok().Get().Some().Ok()
	if outcome.Tag() == abi.ResultErr {
		return nil, failure(request, outcome.Err())
	}
	defer outcome.Ok().Drop()
	return receive(request, outcome.Ok())
}

func prepare(request *http.Request, length int) (*wasi.OutgoingRequest, error) {
	header := http.Header{}
	maps.Copy(header, request.Header)
	if header.Get("Accept-Encoding") == "" {
		header.Set("Accept-Encoding", "identity")
	}
	if length > 0 {
		header.Set("Content-Length", strconv.Itoa(length))
	}
	var entries []abi.Tuple2[string, []byte]
	for name, values := range header {
		for _, value := range values {
			entries = append(entries, abi.Tuple2[string, []byte]{F0: name, F1: []byte(value)})
		}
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
		outgoing.SetMethod(wasi.MakeMethodOther(request.Method)).Tag() == abi.ResultErr ||
		outgoing.SetAuthority(abi.Some(request.URL.Host)).Tag() == abi.ResultErr ||
		outgoing.SetPathWithQuery(abi.Some(request.URL.RequestURI())).Tag() == abi.ResultErr {
		return nil, errors.New("the method or the URL is not valid")
	}
	return outgoing, nil
}

// write gives up if the other side stops listening. The response then says why.
func write(body *wasi.OutgoingBody, content []byte) {
	stream := body.Write().Ok()
	for chunk := range slices.Chunk(content, largestWrite) {
		if stream.BlockingWriteAndFlush(chunk).Tag() == abi.ResultErr {
			break
		}
	}
	stream.Drop()
	wasi.OutgoingBodyFinish(body, abi.None[*wasi.Fields]())
}

func receive(request *http.Request, incoming *wasi.IncomingResponse) (*http.Response, error) {
	header, fields := http.Header{}, incoming.Headers()
	defer fields.Drop()
	for _, entry := range fields.Entries() {
		header.Add(entry.F0, string(entry.F1))
	}
	body := incoming.Consume().Ok()
	defer body.Drop()
	stream := body.Stream().Ok()
	defer stream.Drop()
	var content bytes.Buffer
	chunk := stream.BlockingRead(largestRead)
	for ; chunk.Tag() == abi.ResultOk; chunk = stream.BlockingRead(largestRead) {
		content.Write(chunk.Ok())
	}
	if chunk.Err().Tag() != streams.StreamErrorClosed {
		return nil, fmt.Errorf("the response broke off%w", lost(request))
	}
	status := int(incoming.Status())
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Header:        header,
		Body:          io.NopCloser(&content),
		ContentLength: int64(content.Len()),
		Request:       request,
	}, nil
}

func failure(request *http.Request, code wasi.ErrorCode) error {
	switch tag := code.Tag(); {
	case tag == wasi.ErrorCodeHttpRequestDenied || tag == wasi.ErrorCodeDestinationIpProhibited:
		return fmt.Errorf("the request was denied%w", effects.Refusal{})
	case tag == wasi.ErrorCodeTlsCertificateError:
		return fmt.Errorf("the server's certificate is not trusted%w", effects.Refusal{})
	case tag <= wasi.ErrorCodeConnectionRefused || tag == wasi.ErrorCodeConnectionTimeout ||
		tag == wasi.ErrorCodeTlsProtocolError || tag == wasi.ErrorCodeTlsAlertReceived:
		return fmt.Errorf("cannot connect%w", sinter.Transient)
	}
	return fmt.Errorf("no answer (wasi:http error %d)%w", code.Tag(), lost(request))
}
