// Package web is an HTTP client for what `allow.http` grants. The host adds credentials. Its errors wrap
// the sinter.Kind that says whether a request may have taken effect.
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

	"sinter"
	"sinter/internal/effects"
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
	if err = refusal(request, response); err != nil || out == nil {
		return response.StatusCode, err
	}
	content, _ := io.ReadAll(response.Body)
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(content, []byte("\ufeff"))))
	decoder.UseNumber()
	if err = decoder.Decode(out); err != nil {
		labels := slices.Concat(response.Header["Content-Type"], response.Header["Content-Encoding"])
		err = fmt.Errorf("%s %s: the answer is not JSON of the expected form %v: %w%w", method, shown(url), labels, err, lost(request))
	}
	return response.StatusCode, err
}

func refusal(request *http.Request, response *http.Response) error {
	status := response.StatusCode
	if status >= 200 && status < 300 {
		return nil
	}
	answer := strconv.Itoa(status)
	if target := shown(response.Header.Get("Location")); target != "" && status < 400 {
		answer += ", to " + target
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
	mark := effects.Refusal{RetryAfter: time.Duration(seconds) * time.Second}
	// A long body is left out whole: the host could not recognise a secret that was cut in two.
	explanation, _ := io.ReadAll(response.Body)
	if len(explanation) > longestExplanation {
		explanation = nil
	}
	return fmt.Errorf("%s %s answered %s: %s%w%w", request.Method, shown(request.URL.String()), answer, explanation, kindOf(request, response), mark)
}

// shown gives a URL for a message. A query may hold a signature, and the host would not recognise a
// secret that is escaped.
func shown(url string) string {
	address, _, _ := strings.Cut(url, "?")
	if plain, err := neturl.PathUnescape(address); err == nil {
		return plain
	}
	return address
}

// conceal rewords an error of net/http, which quotes the whole URL.
func conceal(err error) error {
	var failed *neturl.Error
	if !errors.As(err, &failed) {
		return err
	}
	return fmt.Errorf("%s %s: %w", strings.ToUpper(failed.Op), shown(failed.URL), failed.Err)
}

// kindOf gives what a status other than 2xx says of the request. Zero is permanent.
func kindOf(request *http.Request, response *http.Response) sinter.Kind {
	switch status, ifLost := response.StatusCode, lost(request); {
	case status == 408 || status == 425 || status == 429 || (status == 403 && response.Header.Get("Retry-After") != ""):
		return sinter.Transient
	// A gateway sends even a 503 while the request goes through, and a 302 or 303 may lead to its result.
	case status >= 500 && status != 501 && status != 505, (status == 302 || status == 303) && ifLost == sinter.Interrupted:
		return ifLost
	}
	return 0
}

func lost(request *http.Request) sinter.Kind {
	if slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, request.Method) {
		return sinter.Transient
	}
	return sinter.Interrupted
}
