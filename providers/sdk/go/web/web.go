// Package web calls JSON APIs. Like every client of net/http it reaches what `allow.http` grants, and the
// host adds credentials. Its error for a status wraps the sinter.Kind that says whether the request may have
// taken effect.
package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinter-sdk/sinter/internal/effects"
	"github.com/sinter-sdk/sinter/internal/transport"
)

const longestExplanation = 2000

// Client can be handed to any library that takes an *http.Client. It follows no redirect.
var Client = &http.Client{
	Transport:     &http.Transport{},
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
		return 0, conceal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for name, values := range header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	response, err := Client.Do(request)
	if err != nil {
		return 0, conceal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, fmt.Errorf("%s %s: %w", method, effects.Shown(url), err)
	}
	if err = refusal(request, response, content); err != nil || out == nil {
		return response.StatusCode, err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff"))))
	decoder.UseNumber()
	if err = decoder.Decode(out); err != nil {
		labels := slices.Concat(response.Header["Content-Type"], response.Header["Content-Encoding"])
		err = fmt.Errorf("%s %s: the answer is not JSON of the expected form %v: %w%w", method, effects.Shown(url), labels, err, transport.Lost(request))
	}
	return response.StatusCode, err
}

func refusal(request *http.Request, response *http.Response, explanation []byte) error {
	status := response.StatusCode
	if status >= 200 && status < 300 {
		return nil
	}
	answer := strconv.Itoa(status)
	if target := effects.Shown(response.Header.Get("Location")); target != "" && status < 400 {
		answer += ", to " + target
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
	mark := effects.Refusal{RetryAfter: time.Duration(seconds) * time.Second}
	// A long body is left out whole: the host could not recognise a secret that was cut in two.
	if len(explanation) > longestExplanation {
		explanation = nil
	}
	return fmt.Errorf("%s %s answered %s: %s%w%w", request.Method, effects.Shown(request.URL.String()), answer, explanation, transport.KindOf(request, response), mark)
}

// conceal rewords an error of net/http, which quotes the whole URL.
func conceal(err error) error {
	var failed *neturl.Error
	if !errors.As(err, &failed) {
		return err
	}
	return fmt.Errorf("%s %s: %w", strings.ToUpper(failed.Op), effects.Shown(failed.URL), failed.Err)
}
