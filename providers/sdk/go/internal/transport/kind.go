// Package transport carries the requests of net/http to the host, and says what their outcomes mean.
package transport

import (
	"net/http"
	"slices"

	"github.com/sinter-sdk/sinter/internal/effects"
)

// KindOf gives what a status other than 2xx says of the request.
func KindOf(request *http.Request, response *http.Response) effects.Kind {
	switch status, ifLost := response.StatusCode, Lost(request); {
	case status == 408 || status == 425 || status == 429 || (status == 403 && response.Header.Get("Retry-After") != ""):
		return effects.Transient
	// A gateway sends even a 503 while the request goes through, and a 302 or 303 may lead to its result.
	case status >= 500 && status != 501 && status != 505, (status == 302 || status == 303) && ifLost == effects.Interrupted:
		return ifLost
	}
	return effects.Permanent
}

// Lost gives what it means that a request's answer was lost.
func Lost(request *http.Request) effects.Kind {
	if slices.Contains([]string{"", "GET", "HEAD", "OPTIONS"}, request.Method) {
		return effects.Transient
	}
	return effects.Interrupted
}
