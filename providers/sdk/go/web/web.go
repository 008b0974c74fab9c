// Package web is an HTTP client for what `allow.http` grants. The host adds credentials. Its errors wrap
// the sinter.Kind that says whether a request may have taken effect.
package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"sinter"
)

const longestExplanation = 2000

// Client can be handed to any library that takes an *http.Client. It follows no redirect.
var Client = &http.Client{
	Transport:     transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// JSON sends `in` and reads the answer into `out`, where either may be nil. It gives the status, and an
// error unless that is 2xx.
func JSON(method, url string, header http.Header, in, out any) (int, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequest(method, url, &body)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, values := range header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	response, err := Client.Do(request)
	if err != nil {
		return 0, err
	}
	if err = refusal(request, response); err != nil || out == nil {
		return response.StatusCode, err
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	return response.StatusCode, decoder.Decode(out)
}

func refusal(request *http.Request, response *http.Response) error {
	status := response.StatusCode
	if status >= 200 && status < 300 {
		return nil
	}
	var kind sinter.Kind
	if slices.Contains([]int{408, 429, 503}, status) {
		kind = sinter.Transient
	} else if status >= 500 {
		kind = lost(request)
	}
	// A long body is left out whole: the host could not recognise a secret that was cut in two.
	explanation, _ := io.ReadAll(response.Body)
	if len(explanation) > longestExplanation {
		explanation = nil
	}
	return fmt.Errorf("%s %s answered %d: %s%w", request.Method, request.URL, status, explanation, kind)
}

func lost(request *http.Request) sinter.Kind {
	if slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, request.Method) {
		return sinter.Transient
	}
	return sinter.Interrupted
}
